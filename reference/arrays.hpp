#pragma once

#include <Eigen/Core>

#include "reference/reference.hpp"

namespace fusebench {

/// The `index`th run of the tensor's last axis.
inline Eigen::Map<const Eigen::ArrayXf> row_of(const HostTensor& tensor, int64_t index) {
  return {tensor.as<float>().data() + index * tensor.shape.back(), tensor.shape.back()};
}

inline Eigen::Map<Eigen::ArrayXd> value_row(Expected& expected, int64_t index) {
  return {expected.value.data() + index * expected.shape.back(), expected.shape.back()};
}

inline Eigen::Map<Eigen::ArrayXf> bound_row(Expected& expected, int64_t index) {
  return {expected.bound.data() + index * expected.shape.back(), expected.shape.back()};
}

}  // namespace fusebench
