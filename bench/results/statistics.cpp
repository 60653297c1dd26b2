#include "bench/results/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

namespace fusebench {
namespace {

/// The chance that exactly `below` of `count` samples lie below the true median.
double binomial(double count, double below) {
  return std::exp(std::lgamma(count + 1) - std::lgamma(below + 1) - std::lgamma(count - below + 1) -
                  count * std::numbers::ln2);
}

}  // namespace

Estimate estimate_median(std::vector<double> samples) {
  if (samples.empty()) throw std::logic_error("a median needs a sample");
  std::ranges::sort(samples);
  const size_t count = samples.size();
  size_t dropped = 0;
  double tail = binomial(count, 0) + binomial(count, 1);
  while (tail <= 0.025) tail += binomial(count, ++dropped + 1);
  return {(samples[(count - 1) / 2] + samples[count / 2]) / 2, samples[dropped], samples[count - 1 - dropped]};
}

double beyond_noise(const Estimate& before, const Estimate& after, bool is_eager) {
  const double margin = is_eager ? 1.1 : 1.01;
  const bool overlaps = before.low <= after.high && after.low <= before.high;
  const bool is_close = before.median < margin * after.median && after.median < margin * before.median;
  return overlaps || is_close ? after.median : before.median;
}

}  // namespace fusebench
