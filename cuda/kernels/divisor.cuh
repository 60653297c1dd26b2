#pragma once

#include <bit>
#include <cstdint>

namespace fusebench::cuda {

/// Division by a number that the host knows, for dividends under 2^31. In a decode kernel, a few true divisions would
/// be a twentieth of the time.
class Divisor {
 public:
  explicit Divisor(int64_t value)
      : value_(value),
        shift_(std::bit_width(value_ - 1)),
        multiplier_((((uint64_t{1} << shift_) - value_) << 32) / value_ + 1) {}

  __device__ uint32_t value() const { return value_; }

  friend __device__ uint32_t operator/(uint32_t n, const Divisor& d) {
    return (__umulhi(n, d.multiplier_) + n) >> d.shift_;
  }
  friend __device__ uint32_t operator%(uint32_t n, const Divisor& d) { return n - n / d * d.value_; }

 private:
  uint32_t value_, shift_, multiplier_;
};

}  // namespace fusebench::cuda
