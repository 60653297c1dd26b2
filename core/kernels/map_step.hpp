// The element-wise kernels, in the one form that every backend's map kernel takes.
#pragma once

#include <map>
#include <optional>

#include "core/registry.hpp"
#include "core/step.hpp"

namespace fusebench {

/// Each kernel's number in map_ops.inc.
const std::map<std::string, int>& map_kernels();

/// Registers one backend's code for all of them.
template <class Entry>
bool register_map_kernels(const Entry& entry) {
  for (const auto& [name, op] : map_kernels()) registry<Entry>().emplace(name, entry);
  return true;
}

/// Every view has four axes, and neighbouring axes are merged wherever all operands allow it. An input's row
/// coordinates are dst's, modulo its own sizes; if it has one column, its last stride is 0.
struct MapStep {
  int op;
  View dst;
  std::optional<View> a;
  std::optional<View> b;
  float first = 0;   // value, scale or low
  float second = 0;  // bias or high

  explicit MapStep(const Step& step);
};

}  // namespace fusebench
