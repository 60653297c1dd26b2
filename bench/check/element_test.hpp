#pragma once

#include <bit>
#include <cmath>
#include <limits>

#include "bench/check/poison.hpp"
#include "reference/reference.hpp"

namespace fusebench {

/// One output beside what it must be, element by element. `got` may have more leading rows than are expected.
class ElementTest {
 public:
  /// `storage_roundoff` is allowed on top, for values that were rounded to be stored.
  ElementTest(const HostTensor& got, const Expected& expected, double storage_roundoff = 0)
      : got_(got),
        expected_(expected),
        floats_(got.type == DType::f32 ? got.as<float>().data() : nullptr),
        storage_roundoff_(storage_roundoff),
        underflow_(got.type == DType::f16 ? 0x1p-25 : 0),
        largest_(got.type == DType::f16 ? 65504 : std::numeric_limits<float>::max()),
        was_rounded_(expected.exact && storage_roundoff > (expected.exact->type == DType::f16 ? 0x1p-11 : 0x1p-24)) {}

  const HostTensor& output() const { return got_; }
  const Expected& expected() const { return expected_; }
  bool compares_bits() const { return expected_.exact && got_.type == expected_.exact->type && !was_rounded_; }

  double got(int64_t i) const { return floats_ ? floats_[i] : got_.value(i); }
  double wanted(int64_t i) const { return expected_.exact ? expected_.exact->value(i) : expected_.value[i]; }

  double bound(int64_t i) const {
    if ((expected_.exact && !was_rounded_) || !std::isfinite(wanted(i))) return 0;
    const double own = expected_.exact ? 0 : expected_.bound[i];
    return std::isnan(own) ? HUGE_VAL : own + storage_roundoff_ * std::abs(wanted(i)) + underflow_;
  }

  bool is_unwritten(int64_t i) const {
    const uint32_t bits = load_bits(got_.type, got_.element(i));
    return got_.type == DType::f16 ? poison::matches_half(bits) : poison::matches(bits);
  }

  /// The error over the bound. Never NaN itself, so that no comparison can let a NaN through.
  double ratio(int64_t i) const {
    if (compares_bits())
      return load_bits(got_.type, got_.element(i)) == load_bits(got_.type, expected_.exact->element(i)) ? 0 : HUGE_VAL;
    const double value = got(i);
    const double answer = wanted(i);
    if (value == answer) return 0;
    // Even where NaN is the right answer, the poison's own is not.
    if (std::isnan(value) && floats_ && !expected_.exact && is_unwritten(i)) return HUGE_VAL;
    // Whether ∞ − ∞ or only ∞ comes out may depend on the order of a sum. One infinity alone does not.
    if (std::isnan(answer)) return std::isnan(value) || (std::isinf(value) && !expected_.exact) ? 0 : HUGE_VAL;
    if (std::isinf(answer)) return HUGE_VAL;
    const double allowed = bound(i);
    if (std::isinf(allowed)) return 0;
    if (std::isinf(value)) return std::copysign(1, value) * answer + allowed >= largest_ ? 0 : HUGE_VAL;
    return std::isnan(value) ? HUGE_VAL : std::abs(value - answer) / allowed;
  }

 private:
  const HostTensor& got_;
  const Expected& expected_;
  const float* floats_;
  double storage_roundoff_;
  double underflow_;  // half the gap between the output type's subnormals
  double largest_;
  bool was_rounded_;
};

}  // namespace fusebench
