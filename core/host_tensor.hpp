#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/view.hpp"

namespace fusebench {

/// Leaves new elements unwritten, so that the threads that fill a large array are the first to touch its pages.
template <class T>
struct UninitializedAllocator : std::allocator<T> {
  template <class U>
  void construct(U* address) {
    ::new (address) U;
  }
};

template <class T>
using BulkVector = std::vector<T, UninitializedAllocator<T>>;

/// A tensor's values, dense and row-major, wherever a device may hold them.
struct HostTensor {
  DType type = DType::f32;
  Dims shape;
  BulkVector<std::byte> bytes;

  HostTensor() = default;
  HostTensor(DType element_type, Dims dims)
      : type(element_type), shape(std::move(dims)), bytes(product(shape) * size_of(type)) {}

  int64_t elements() const { return product(shape); }
  const std::byte* element(int64_t index) const { return bytes.data() + index * size_of(type); }
  std::byte* element(int64_t index) { return bytes.data() + index * size_of(type); }
  double value(int64_t index) const { return load_value(type, element(index)); }

  template <class T>
  std::span<T> as() {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  template <class T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
};

using Tensors = std::map<std::string, HostTensor, std::less<>>;

/// Copies between a tensor and the place that `view` gives it in `memory`. The view may have fewer leading rows.
void scatter(const HostTensor& tensor, const View& view, std::byte* memory);
HostTensor gather(const View& view, const std::byte* memory);

}  // namespace fusebench
