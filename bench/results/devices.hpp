#pragma once

#include <string_view>

#include "bench/results/results.hpp"

namespace fusebench {

/// What a device, or a variant on it, is called where it belongs to one side of a comparison.
inline std::string name_on_side(const std::string& name, const std::string& side) {
  return side.empty() ? name : name + " (" + side + ")";
}

/// Whether times on this device say anything about a GPU. A device that the context leaves out is judged by its
/// backend.
inline bool is_gpu(const RunContext& context, std::string_view backend, std::string_view name) {
  for (const DeviceInfo& device : context.devices) {
    if (device.backend == backend && device.name == name) return device.kind == DeviceKind::gpu;
  }
  return backend != "cpu";
}

}  // namespace fusebench
