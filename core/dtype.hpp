#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace fusebench {

/// Shaders see these numbers as `NAME_type`.
enum class DType { f32 = 0, f16 = 1, i32 = 2 };

constexpr int64_t size_of(DType type) { return type == DType::f16 ? 2 : 4; }
std::string_view name_of(DType type);

float half_to_float(uint16_t bits);
uint16_t float_to_half(float value);

/// One element, converted. Floats round to nearest; integers truncate.
double load_value(DType type, const std::byte* element);
void store_value(DType type, std::byte* element, double value);

/// One element's bits, zero-extended.
uint32_t load_bits(DType type, const std::byte* element);

}  // namespace fusebench
