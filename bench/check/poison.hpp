// The words that fill memory which a kernel must overwrite, or must leave alone.
#pragma once

#include <cstdint>

namespace fusebench::poison {

/// NaN as an f32 and as two f16s, and out of range as an index.
constexpr uint32_t kFixedBits = 0x7fc07e00;
/// These vary with the place, so that poison carried from one guard band to another still shows.
constexpr uint32_t kVaryingBits = 0x003f01ff;

constexpr uint32_t word_at(int64_t index) {
  return kFixedBits | (static_cast<uint32_t>(index) * 0x9e3779b1U >> 9 & kVaryingBits);
}

/// No arithmetic makes such a NaN.
constexpr bool matches(uint32_t word) { return (word & ~kVaryingBits) == kFixedBits; }

constexpr bool matches_half(uint32_t half) { return (half & 0xfe00) == (kFixedBits & 0xffff); }

}  // namespace fusebench::poison
