// The error that a correct kernel may make in each operation. docs/error-bound.md gives the sources.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/numerics.hpp"

namespace fusebench::rounding {

/// The unit roundoff: the relative error of one addition or multiplication. An ulp is up to two of them.
constexpr double kU = 0x1p-24;
/// What flushing a subnormal to zero may lose.
constexpr double kFlush = 0x1p-126;

constexpr double kDivision = 5 * kU;
constexpr double kLog1p = 12 * kU;
constexpr double kInverseRoot = 14 * kU;
/// A product of operands that were each split into two 11-bit parts for tensor cores.
constexpr double kSplitProduct = 20 * kU;

/// A value, and how far from it a kernel's may be.
struct Bounded {
  double value;
  double error;
};

/// Relative, for an exact argument. Past 200 the result is 0 or infinite anyway.
inline double exp_error(double argument) { return (6 + 4 * std::min(std::abs(argument), 200.0)) * kU; }

inline Bounded sigmoid(Bounded v) {
  const double value = 1 / (1 + std::exp(-v.value));
  const double of_exp = (1 - value) * (exp_error(v.value) + std::min(v.error, 1.0));
  return {value, value * (of_exp + kU + kDivision) + 2 * kFlush};
}

/// What log(1 + e) loses of a small result: the sum's rounding, and the 2^-21 that a GPU's log may be off near 1.
constexpr double kLogNearOne = 9 * kU;
/// The share of a step up to which that loss counts as slight.
constexpr double kSlightShare = 0x1p-8;

inline Bounded softplus(Bounded v, SoftplusLoss loss) {
  if (v.value > 20) return {v.value, v.error + kU * v.value};  // a kernel may still take the smooth branch here
  const double value = std::log1p(std::exp(v.value));
  const double slope = 1 / (1 + std::exp(-v.value));
  const double lost = loss == SoftplusLoss::total    ? kLogNearOne
                      : loss == SoftplusLoss::slight ? std::min(kLogNearOne, kSlightShare * value)
                                                     : 0;
  return {value, slope * (exp_error(v.value) + std::min(v.error, 1.0)) + value * kLog1p + lost + 2 * kFlush};
}

/// Absolute, for a sine or a cosine. Reducing the angle to one turn loses in proportion to it.
inline double sine_error(Bounded angle) {
  return std::min(angle.error + (16 + 4 * std::abs(angle.value)) * kU, 2.0 + 16 * kU);
}

/// Of a dot product of so many terms, relative to the sum of their sizes. Tensor cores truncate at every addition.
inline double dot_error(double terms) { return (terms + 8) * kU + kSplitProduct; }

/// How many deviations a sum of independent errors is allowed.
constexpr double kDeviations = 7;
constexpr double kSteepestSilu = 1.1;

/// The additions that one term of a sum may go through. So a kernel must keep 32 partial sums, or a wider one.
inline double longest_sum(double terms) { return std::min(terms, terms / 32 + 32); }

inline Bounded rounded(double value) { return {value, kU * std::abs(value)}; }

/// The short type that a kernel rounds its operands and results to. For f32 it loses nothing.
struct ShortType {
  double unit = 0;       // of rounding to nearest
  double underflow = 0;  // the gap between its subnormals, where those are within f32's range
  double largest = HUGE_VAL;

  /// `reduced` has the 11 bits of TF32 and f16, and the range of f16.
  explicit ShortType(Precision precision) {
    if (precision == Precision::reduced) unit = 0x1p-11, underflow = 0x1p-24, largest = 65504;
    if (precision == Precision::bf16) unit = 0x1p-8;
  }
  explicit operator bool() const { return unit > 0; }

  /// Tensor cores and some conversions truncate, and so lose up to a whole ulp.
  double ulp() const { return 2 * unit; }
  /// Of one conversion. Past the type's range, a kernel may give anything.
  double error(double value) const {
    return std::abs(value) > largest ? HUGE_VAL : ulp() * std::abs(value) + underflow;
  }

  /// What σ(v) moves by if v was converted so many times. Not to first order: in bf16 that step can be large.
  double sigmoid_error(double v, int conversions) const {
    const double step = conversions * (ulp() * std::abs(v) + underflow);
    const auto tail = [](double distance) { return 1 / (1 + std::exp(distance)); };
    return tail(std::abs(v) - step) - tail(std::abs(v));
  }
};

}  // namespace fusebench::rounding
