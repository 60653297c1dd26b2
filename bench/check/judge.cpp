#include "bench/check/judge.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <mutex>

#include "bench/check/poison.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// 2^-11 over 2^-24.
constexpr double kReducedOverF32 = 0x1p13;
/// At reduced precision a long scan's worst-case bound nears its values. Real rounding errors mostly cancel, so the
/// whole tensor is also held to an RMS error of 32 such roundings.
constexpr double kReducedNmseLimit = 0x1p-12;

/// What a type cannot hold: half the gap between its subnormals, and anything past its largest value.
struct Range {
  double underflow;
  double largest;

  explicit Range(DType type)
      : underflow(type == DType::f16 ? 0x1p-25 : 0),
        largest(type == DType::f16 ? 65504 : std::numeric_limits<float>::max()) {}
};

struct Tally {
  double worst_ratio = 0;
  int64_t worst_index = 0;
  int64_t wrong = 0;
  double squared_error = 0;
  double squared_value = 0;

  void merge(const Tally& other) {
    if (other.worst_ratio > worst_ratio || (other.worst_ratio == worst_ratio && other.worst_index < worst_index)) {
      worst_ratio = other.worst_ratio;
      worst_index = other.worst_index;
    }
    wrong += other.wrong;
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

template <class TallyPiece>
Tally tally_all(int64_t count, const TallyPiece& tally_piece) {
  Tally total;
  std::mutex lock;
  parallel_pieces(count, 1, [&](int64_t begin, int64_t end) {
    const Tally piece = tally_piece(begin, end);
    const std::scoped_lock guard(lock);
    total.merge(piece);
  });
  return total;
}

/// Never NaN itself, so that no comparison can let a NaN through.
double error_ratio(double got, double wanted, double bound, Range range) {
  // Where the inputs themselves are not finite, whether ∞ or NaN comes out depends on the order of the sum.
  if (!std::isfinite(wanted))
    return got == wanted || std::isnan(got) || (std::isnan(wanted) && std::isinf(got)) ? 0 : kInfinity;
  if (std::isinf(got)) return std::copysign(1, got) * wanted + bound >= range.largest ? 0 : kInfinity;
  if (got == wanted) return 0;
  const double ratio = std::abs(got - wanted) / bound;
  return std::isnan(ratio) ? kInfinity : ratio;
}

std::string locate(const std::string& name, const Tally& tally, const Dims& shape) {
  return fmt::format("{} of {} elements of {} are wrong; the worst, {}{},", tally.wrong, product(shape), name, name,
                     format_dims(coordinates_of(tally.worst_index, shape)));
}

Verdict judge_bits(const std::string& name, const HostTensor& got, const HostTensor& wanted, double storage_roundoff) {
  const bool was_rounded = storage_roundoff > (wanted.type == DType::f16 ? 0x1p-11 : 0x1p-24);
  const bool same_type = got.type == wanted.type && !was_rounded;
  const Range range(got.type);
  const auto same = [&](int64_t i) {
    if (same_type) return load_bits(got.type, got.element(i)) == load_bits(got.type, wanted.element(i));
    const double value = got.value(i);
    const double exact = wanted.value(i);
    if (std::isnan(value) || std::isnan(exact)) return std::isnan(value) && std::isnan(exact);
    return value == exact ||
           (was_rounded && error_ratio(value, exact, storage_roundoff * std::abs(exact) + range.underflow, range) <= 1);
  };
  const Tally tally = tally_all(wanted.elements(), [&](int64_t begin, int64_t end) {
    Tally piece;
    if (same_type && std::memcmp(got.element(begin), wanted.element(begin), (end - begin) * size_of(got.type)) == 0)
      return piece;
    for (int64_t index = begin; index < end; ++index) piece.add(index, same(index) ? 0 : kInfinity);
    return piece;
  });
  if (tally.wrong == 0) return {};
  const auto show = [&](const HostTensor& tensor) {
    return fmt::format("{} (bits {:#x})", static_cast<float>(tensor.value(tally.worst_index)),
                       load_bits(tensor.type, tensor.element(tally.worst_index)));
  };
  return {fmt::format("{} is {}, expected {}, bound 0: the check is exact", locate(name, tally, wanted.shape),
                      show(got), show(wanted)),
          kInfinity, kInfinity};
}

}  // namespace

void Verdict::merge(const Verdict& other) {
  if (!failure) failure = other.failure;
  max_error_ratio = std::max(max_error_ratio, other.max_error_ratio);
  nmse = std::max(nmse, other.nmse);
}

Verdict judge(const std::string& name, const HostTensor& got, const Expected& expected, Tolerance tolerance) {
  if (expected.exact) return judge_bits(name, got, *expected.exact, tolerance.storage_roundoff);

  const Range range(got.type);
  const double widening = tolerance.precision == Precision::reduced ? kReducedOverF32 : 1;
  const auto bound_at = [&](int64_t i) {
    return widening * expected.bound[i] + tolerance.storage_roundoff * std::abs(expected.value[i]) + range.underflow;
  };
  const float* floats = got.type == DType::f32 ? got.as<float>().data() : nullptr;
  const Tally tally = tally_all(std::ssize(expected.value), [&](int64_t begin, int64_t end) {
    Tally piece;
    for (int64_t index = begin; index < end; ++index) {
      const double value = floats ? floats[index] : got.value(index);
      const double wanted = expected.value[index];
      // Even where NaN is the right answer, the poison's own is not.
      const bool unwritten = floats && poison::matches(std::bit_cast<uint32_t>(floats[index]));
      const double ratio = unwritten ? kInfinity : error_ratio(value, wanted, bound_at(index), range);
      piece.add(index, ratio);
      if (!std::isfinite(value) && ratio == 0) continue;
      piece.squared_error += (value - wanted) * (value - wanted);
      piece.squared_value += wanted * wanted;
    }
    return piece;
  });

  const double nmse = tally.squared_error == 0 ? 0 : tally.squared_error / tally.squared_value;
  Verdict verdict{std::nullopt, tally.worst_ratio, std::isnan(nmse) ? kInfinity : nmse};
  if (tally.wrong == 0 && verdict.nmse > kReducedNmseLimit && tally.worst_ratio * widening > 1) {
    verdict.failure = fmt::format("the NMSE of {} is {:.3g}, and reduced precision explains {:.3g} at most", name,
                                  verdict.nmse, kReducedNmseLimit);
  }
  if (tally.wrong == 0) return verdict;
  const int64_t worst = tally.worst_index;
  verdict.failure = fmt::format("{} is {:.9g}, expected {:.9g}, bound {:.3g}", locate(name, tally, expected.shape),
                                got.value(worst), expected.value[worst], bound_at(worst));
  return verdict;
}

}  // namespace fusebench
