// The element-wise kernels, in the one form that every backend's map kernel takes.
#pragma once

#include <map>
#include <optional>

#include "core/step.hpp"

namespace fusebench {

/// map.comp has the same numbers. Those from `add` on have two inputs.
enum class MapOp { fill, copy, cast, scale, clamp, sigmoid, add, sub, mul, silu_gate, concat };

const std::map<std::string, MapOp>& map_kernels();

/// Every view has four axes, and neighbouring axes are merged wherever all operands allow it. An input's row
/// coordinates are dst's, modulo its own sizes; if it has one column, its last stride is 0.
struct MapStep {
  MapOp op;
  View dst;
  std::optional<View> a;
  std::optional<View> b;
  float first = 0;   // value, scale or low
  float second = 0;  // bias or high

  explicit MapStep(const Step& step);
};

}  // namespace fusebench
