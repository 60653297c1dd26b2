#include "bench/check/diagnosis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace fusebench {
namespace {

constexpr size_t kMostListed = 6;
constexpr int64_t kLongestPeriod = 4096;

template <class Visit>
void for_each_wrong(const ElementTest& test, const Visit& visit) {
  const int64_t count = product(test.expected().shape);
  for (int64_t index = 0; index < count; ++index) {
    if (test.ratio(index) > 1) visit(index);
  }
}

/// Lanes, or places in a tile: the same few of every power of two.
std::string describe_period(const Dims& places, int64_t size, const std::string& axis) {
  for (int64_t period = 2; 2 * period <= size && period <= kLongestPeriod; period *= 2) {
    std::set<int64_t> offsets;
    for (const int64_t place : places) offsets.insert(place % period);
    const int64_t first = *offsets.begin();
    const int64_t width = *offsets.rbegin() - first + 1;
    const bool recurs = places.back() - places.front() >= period && 2 * std::ssize(places) > size / period * width;
    if (width == period || width != std::ssize(offsets) || !recurs) continue;
    return width == 1 ? fmt::format("{} {} of every {}", axis, first, period)
                      : fmt::format("{}s {} to {} of every {}", axis, first, first + width - 1, period);
  }
  return "";
}

std::string where_they_lie(const ElementTest& test) {
  const Expected& expected = test.expected();
  std::vector<std::vector<bool>> marked;
  marked.reserve(expected.shape.size());
  for (const int64_t size : expected.shape) marked.emplace_back(size);
  for_each_wrong(test, [&](int64_t index) {
    for (size_t axis = marked.size(); axis-- > 0; index /= expected.shape[axis])
      marked[axis][index % expected.shape[axis]] = true;
  });
  std::vector<std::string> phrases;
  for (size_t axis = 0; axis < expected.axes.size(); ++axis) {
    if (std::string phrase = describe_places(marked[axis], expected.axes[axis]); !phrase.empty())
      phrases.push_back(std::move(phrase));
  }
  return phrases.empty() ? "" : fmt::format("; they lie only in {}", fmt::join(phrases, ", and in "));
}

std::string what_they_hold(const ElementTest& test) {
  int64_t wrong = 0, unwritten = 0, nans = 0, zeros = 0;
  for_each_wrong(test, [&](int64_t index) {
    ++wrong;
    unwritten += test.is_unwritten(index);
    nans += std::isnan(test.got(index));
    zeros += test.got(index) == 0;
  });
  if (unwritten == wrong) return "; all hold poison: they were never written, or came from outside a tensor";
  if (nans == wrong) return "; all are NaN";
  if (wrong > 1 && zeros == wrong) return "; all are 0";
  const std::optional<double> factor = common_factor(test);
  return factor ? fmt::format("; all are {:.5g} times the right value", *factor) : "";
}

}  // namespace

std::optional<double> common_factor(const ElementTest& test) {
  int64_t wrong = 0, telling = 0;
  double products = 0, squares = 0;  // for least squares, with each element weighed by its bound
  for_each_wrong(test, [&](int64_t index) {
    const double weighed = test.wanted(index) / test.bound(index);
    ++wrong;
    telling += std::abs(weighed) > 1;
    products += weighed * test.got(index) / test.bound(index);
    squares += weighed * weighed;
  });
  const double factor = products / squares;
  if (telling < 2 || 2 * telling <= wrong || !std::isfinite(factor)) return std::nullopt;
  bool fits = true;
  for_each_wrong(test, [&](int64_t index) {
    fits = fits && std::abs(test.got(index) - factor * test.wanted(index)) <=
                       std::max(1.0, std::abs(factor)) * test.bound(index);
  });
  return fits ? std::optional(factor) : std::nullopt;
}

std::string describe_places(const std::vector<bool>& marked, const std::string& axis) {
  const int64_t size = std::ssize(marked);
  Dims places;
  for (int64_t place = 0; place < size; ++place) {
    if (marked[place]) places.push_back(place);
  }
  const int64_t count = std::ssize(places);
  if (count == 0 || count == size) return "";
  const int64_t first = places.front();
  const int64_t last = places.back();
  if (count == 1) return fmt::format("{} {}{}", axis, first, last == size - 1 ? " (the last)" : "");
  // A wrong element may fall within its bound by chance, so a run may have a few holes.
  const bool is_run = 10 * count >= 9 * (last - first + 1);
  if (is_run && first == 0 && last == size - 1) return "";
  if (is_run && last == size - 1) return fmt::format("{}s from {} on (the last {})", axis, first, size - first);
  if (is_run) return fmt::format("{}s {} to {} of {}", axis, first, last, size);
  if (std::string period = describe_period(places, size, axis); !period.empty()) return period;
  if (places.size() <= kMostListed) return fmt::format("{}s {}", axis, fmt::join(places, ", "));
  if (2 * (last - first) < size || 4 * first >= size)
    return fmt::format("{} of the {}s from {} to {}", count, axis, first, last);
  return "";
}

std::string diagnose(const ElementTest& test) { return where_they_lie(test) + what_they_hold(test); }

}  // namespace fusebench
