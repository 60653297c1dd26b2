#include "core/dtype.hpp"

#include <Eigen/Core>
#include <cstring>

namespace fusebench {
namespace {

template <class T>
T load(const std::byte* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

template <class T>
void store(std::byte* element, T value) {
  std::memcpy(element, &value, sizeof value);
}

}  // namespace

std::string_view name_of(DType type) { return type == DType::f32 ? "f32" : type == DType::f16 ? "f16" : "i32"; }

float half_to_float(uint16_t bits) { return static_cast<float>(Eigen::numext::bit_cast<Eigen::half>(bits)); }

uint16_t float_to_half(float value) { return Eigen::numext::bit_cast<uint16_t>(Eigen::half(value)); }

double load_value(DType type, const std::byte* element) {
  if (type == DType::f32) return load<float>(element);
  if (type == DType::f16) return half_to_float(load<uint16_t>(element));
  return load<int32_t>(element);
}

void store_value(DType type, std::byte* element, double value) {
  if (type == DType::f32) return store(element, static_cast<float>(value));
  if (type == DType::f16) return store(element, float_to_half(static_cast<float>(value)));
  store(element, static_cast<int32_t>(value));
}

uint32_t load_bits(DType type, const std::byte* element) {
  return type == DType::f16 ? load<uint16_t>(element) : load<uint32_t>(element);
}

}  // namespace fusebench
