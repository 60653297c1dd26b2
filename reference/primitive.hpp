// The reference of one call of a chain: from values with bounds to values with bounds.
#pragma once

#include <functional>
#include <limits>
#include <memory>

#include "core/registry.hpp"
#include "reference/arrays.hpp"
#include "reference/rounding.hpp"

namespace fusebench {

struct PrimitiveCall {
  const Params& scalars;
  Dims shape;  // of the result
  Numerics numerics;
  std::map<std::string, std::shared_ptr<const Expected>> inputs = {};
  /// For indices that were chosen: what the outputs show of them, and NaN where they show nothing. Empty if none do.
  std::vector<double> seen = {};

  const Expected& operator[](const std::string& name) const { return *inputs.at(name); }
};

/// Registered under its kernel's name. A write's old contents are the input `dst`.
struct PrimitiveRule {
  std::function<Expected(const PrimitiveCall&)> evaluate;
  bool only_moves = false;  // so that no short type rounds its result
};

/// One call of a primitive whose result has its first input's shape, unless `shape` says otherwise.
inline Expected apply_rule(const std::string& kernel, std::vector<std::pair<std::string, Expected>> inputs,
                           const Params& scalars = {}, Numerics numerics = {}, Dims shape = {}) {
  PrimitiveCall call{scalars, shape.empty() ? inputs.front().second.shape : std::move(shape), numerics};
  for (auto& [name, input] : inputs) call.inputs[name] = std::make_shared<const Expected>(std::move(input));
  return registry<PrimitiveRule>().at(kernel).evaluate(call);
}

/// What a kernel gives is undefined, as past f32's range, or outside a function's domain. Anything passes.
constexpr rounding::Bounded kUnknown = {0, HUGE_VAL};

inline rounding::Bounded settled(rounding::Bounded result) {
  return std::abs(result.value) + result.error <= std::numeric_limits<float>::max() ? result : kUnknown;
}

inline rounding::Bounded element_of(const Expected& tensor, int64_t index) {
  return {tensor.value[index], tensor.bound[index]};
}

inline void set_element(Expected& tensor, int64_t index, rounding::Bounded element) {
  tensor.value[index] = element.value;
  tensor.bound[index] = static_cast<float>(element.error);
}

/// Allows for each element's conversion to a short type.
inline Expected converted(Expected tensor, Precision precision) {
  const rounding::ShortType type(precision);
  for (int64_t index = 0; type && index < std::ssize(tensor.value); ++index) {
    const auto [value, error] = element_of(tensor, index);
    if (std::isfinite(value)) set_element(tensor, index, settled({value, error + type.error(value)}));
  }
  return tensor;
}

/// The row of `part` that lies under a row of the shape that it repeats to fill.
inline int64_t row_under(const Dims& part, const Dims& whole, int64_t row) {
  int64_t own_row = 0, own_rows = 1;
  for (size_t back = 2; back <= std::min(part.size(), whole.size()); row /= whole.end()[-back++]) {
    own_row += row % whole.end()[-back] % part.end()[-back] * own_rows;
    own_rows *= part.end()[-back];
  }
  return own_row;
}

}  // namespace fusebench
