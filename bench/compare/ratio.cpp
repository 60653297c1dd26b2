#include "bench/compare/ratio.hpp"

#include <cmath>

namespace fusebench {

std::optional<Estimate> time_of(const Row& row) {
  if (row.status != Status::pass) return std::nullopt;
  const double median = row.median_us.value_or(0);
  const Estimate time = row.samples_us.empty()
                            ? Estimate{median, row.ci_low_us.value_or(median), row.ci_high_us.value_or(median)}
                            : estimate_median(row.samples_us);
  return time.low > 0 && time.median > 0 && time.high > 0 ? std::optional(time) : std::nullopt;
}

Ratio ratio_of(const Estimate& before, const Estimate& after, double drift) {
  const double value = after.median / before.median;
  const double below = std::hypot(std::log(after.median / after.low), std::log(before.high / before.median), drift);
  const double above = std::hypot(std::log(after.high / after.median), std::log(before.median / before.low), drift);
  return {value, value * std::exp(-below), value * std::exp(above)};
}

}  // namespace fusebench
