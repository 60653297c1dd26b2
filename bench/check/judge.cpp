#include "bench/check/judge.hpp"

#include <fmt/format.h>

#include <cstring>
#include <mutex>
#include <utility>

#include "core/parallel.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

/// A bound this small only allows for flushed subnormals, and so still tests a row of zeros.
constexpr double kNegligibleBound = 1e-30;

struct Tally {
  double worst_ratio = 0;
  int64_t worst_index = 0;
  int64_t wrong = 0;
  int64_t untested = 0;
  double squared_error = 0;
  double squared_value = 0;

  void merge(const Tally& other) {
    if (other.worst_ratio > worst_ratio || (other.worst_ratio == worst_ratio && other.worst_index < worst_index)) {
      worst_ratio = other.worst_ratio;
      worst_index = other.worst_index;
    }
    wrong += other.wrong;
    untested += other.untested;
    squared_error += other.squared_error;
    squared_value += other.squared_value;
  }

  void add(int64_t index, double ratio) {
    if (ratio > worst_ratio) {
      worst_ratio = ratio;
      worst_index = index;
    }
    wrong += ratio > 1;
  }
};

/// Cancellation leaves some elements smaller than their bound. A bound is too wide only if it dwarfs the whole row.
class WidthTest {
 public:
  explicit WidthTest(const Expected& expected) : expected_(expected) {}

  bool is_too_wide(int64_t index) {
    const double bound = expected_.bound[index];
    const double value = std::abs(expected_.value[index]);
    if (bound <= value || bound <= kNegligibleBound || !std::isfinite(value)) return false;
    const int64_t columns = expected_.shape.back();
    if (const int64_t row = index / columns; std::exchange(row_, row) != row) {
      largest_ = 0;
      for (const double other : std::span(expected_.value).subspan(row * columns, columns))
        largest_ = std::max(largest_, std::abs(other));
    }
    return std::isnan(bound) || std::isinf(bound) || bound > largest_;
  }

 private:
  const Expected& expected_;
  int64_t row_ = -1;
  double largest_ = 0;
};

Tally tally_bits(const ElementTest& test, int64_t begin, int64_t end) {
  const HostTensor& got = test.output();
  Tally tally;
  if (test.compares_bits() &&
      std::memcmp(got.element(begin), test.expected().exact->element(begin), (end - begin) * size_of(got.type)) == 0)
    return tally;
  for (int64_t index = begin; index < end; ++index) tally.add(index, test.ratio(index) > 1 ? HUGE_VAL : 0);
  if (tally.wrong > 0) tally.squared_error = HUGE_VAL;
  return tally;
}

Tally tally_values(const ElementTest& test, int64_t begin, int64_t end) {
  WidthTest width(test.expected());
  Tally tally;
  for (int64_t index = begin; index < end; ++index) {
    const double ratio = test.ratio(index);
    const double got = test.got(index);
    const double wanted = test.wanted(index);
    tally.add(index, ratio);
    tally.untested += width.is_too_wide(index);
    if (ratio == 0 && !(got == wanted && std::isfinite(got))) continue;  // not finite, or not tested
    tally.squared_error += (got - wanted) * (got - wanted);
    tally.squared_value += wanted * wanted;
  }
  return tally;
}

std::string describe_element(const ElementTest& test, int64_t index) {
  if (!test.expected().exact)
    return fmt::format("{:.9g}, expected {:.9g}, bound {:.3g}", test.got(index), test.wanted(index), test.bound(index));
  const auto show = [&](const HostTensor& tensor) {
    return fmt::format("{} (bits {:#x})", static_cast<float>(tensor.value(index)),
                       load_bits(tensor.type, tensor.element(index)));
  };
  return fmt::format("{}, expected {}, bound 0: the check is exact", show(test.output()), show(*test.expected().exact));
}

}  // namespace

void Verdict::merge(const Verdict& other) {
  if (!failure) failure = other.failure;
  max_error_ratio = std::max(max_error_ratio, other.max_error_ratio);
  nmse = std::max(nmse, other.nmse);
  untested_share = std::max(untested_share, other.untested_share);
  met = met.with(other.met);
}

Verdict& Verdict::prefix(std::string_view words) {
  if (failure) failure->insert(0, words);
  return *this;
}

Verdict judge(const std::string& name, const ElementTest& test) {
  const Dims& shape = test.expected().shape;
  const int64_t count = product(shape);
  Tally total;
  std::mutex lock;
  parallel_pieces(count, 1, [&](int64_t begin, int64_t end) {
    const Tally piece = test.expected().exact ? tally_bits(test, begin, end) : tally_values(test, begin, end);
    const std::scoped_lock guard(lock);
    total.merge(piece);
  });

  const double nmse = total.squared_error == 0 ? 0 : total.squared_error / total.squared_value;
  Verdict verdict{std::nullopt, total.worst_ratio, std::isnan(nmse) ? HUGE_VAL : nmse,
                  static_cast<double>(total.untested) / static_cast<double>(count)};
  if (total.wrong == 0) return verdict;
  verdict.failure =
      fmt::format("{} of {} elements of {} are wrong; the worst, {}{}, is {}", total.wrong, count, name, name,
                  format_dims(coordinates_of(total.worst_index, shape)), describe_element(test, total.worst_index));
  return verdict;
}

}  // namespace fusebench
