#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "core/host_tensor.hpp"
#include "core/parallel.hpp"

namespace fusebench {

/// A random number for each index. It uses neither <random>'s distributions nor libm, which differ between machines,
/// and keeps no state, so the number of threads does not matter either.
class Random {
 public:
  explicit Random(uint64_t seed) : key_(mix(seed)) {}

  /// An independent stream.
  Random fork(uint64_t label) const { return Random(bits(label)); }
  Random fork(std::string_view label) const {
    Random result = *this;
    for (const char letter : label) result = result.fork(static_cast<unsigned char>(letter));
    return result;
  }

  uint64_t bits(uint64_t index) const { return mix(key_ + (index + 1) * 0x9e3779b97f4a7c15); }
  int64_t below(uint64_t index, int64_t limit) const { return static_cast<int64_t>(bits(index) % limit); }
  double uniform(uint64_t index, double low = 0, double high = 1) const {
    return low + (high - low) * (static_cast<double>(bits(index) >> 11) * 0x1p-53);
  }
  /// Bell-shaped with mean 0 and variance 1: the sum of three uniforms.
  double bell(uint64_t index) const {
    constexpr uint64_t kField = (1 << 21) - 1;
    const uint64_t word = bits(index);
    const uint64_t sum = (word & kField) + (word >> 21 & kField) + (word >> 42 & kField);
    return static_cast<double>(sum) * (2.0 / kField) - 3;
  }

  template <class T>
  void shuffle(std::span<T> values) const {
    for (size_t count = values.size(); count > 1; --count) std::swap(values[count - 1], values[below(count, count)]);
  }

 private:
  /// SplitMix64's finaliser (Steele, Lea and Flood).
  static uint64_t mix(uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  uint64_t key_;
};

/// Sets each element to `value_at(its row-major index)`.
template <class ValueAt>
void fill(HostTensor& tensor, const ValueAt& value_at) {
  parallel_for(tensor.elements(), 1, [&](int64_t index) {
    store_value(tensor.type, tensor.element(index), static_cast<double>(value_at(index)));
  });
}

inline void fill_with(HostTensor& tensor, double value) {
  fill(tensor, [value](int64_t) { return value; });
}

inline void fill_bell(HostTensor& tensor, Random random, double deviation = 1, double mean = 0) {
  fill(tensor, [&](int64_t index) { return mean + deviation * random.bell(index); });
}

inline void fill_uniform(HostTensor& tensor, Random random, double low, double high) {
  fill(tensor, [&](int64_t index) { return random.uniform(index, low, high); });
}

}  // namespace fusebench
