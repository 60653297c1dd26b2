// The reference of a hand-written kernel, which has a bound of its own.
#pragma once

#include "core/registry.hpp"
#include "reference/arrays.hpp"

namespace fusebench {

struct WholeOpCall {
  const Params& scalars;
  const Tensors& inputs;
  Numerics numerics = {};
  /// In a chain: how far each element of an input that was worked out may be from a kernel's.
  Tensors errors = {};
  const Tensors* seen = nullptr;

  bool is_exact() const { return errors.empty(); }
  double error(const char* input, int64_t index) const {
    return errors.contains(input) ? errors.at(input).value(index) : 0;
  }
  /// An input with its errors, as a primitive's rule takes it.
  Expected bounded(const char* input) const {
    const HostTensor& values = inputs.at(input);
    Expected result(values.shape);
    for (int64_t index = 0; index < values.elements(); ++index)
      result.value[index] = values.value(index), result.bound[index] = static_cast<float>(error(input, index));
    return result;
  }
  Eigen::ArrayXd error_row(const char* input, int64_t row) const {
    if (!errors.contains(input)) return Eigen::ArrayXd::Zero(inputs.at(input).shape.back());
    return row_of(errors.at(input), row).cast<double>();
  }
};

/// Registered under its kernel's name.
using WholeOpRule = Expectations (*)(const WholeOpCall& call);

}  // namespace fusebench
