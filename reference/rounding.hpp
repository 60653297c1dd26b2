// The error that a correct f32 kernel may make in each operation. docs/error-bound.md gives the sources.
#pragma once

#include <algorithm>
#include <cmath>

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

inline Bounded softplus(Bounded v) {
  if (v.value > 20) return {v.value, v.error + kU * v.value};  // a kernel may still take the smooth branch here
  const double value = std::log1p(std::exp(v.value));
  const double slope = 1 / (1 + std::exp(-v.value));
  return {value, slope * (exp_error(v.value) + std::min(v.error, 1.0)) + value * kLog1p + 2 * kFlush};
}

inline Bounded rounded(double value) { return {value, kU * std::abs(value)}; }

}  // namespace fusebench::rounding
