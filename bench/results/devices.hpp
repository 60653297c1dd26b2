#pragma once

#include <string_view>

#include "bench/results/results.hpp"

namespace fusebench {

/// Whether times on this device say anything about a GPU. A device that the context leaves out is judged by its
/// backend.
inline bool is_gpu(const RunContext& context, std::string_view backend, std::string_view name) {
  for (const DeviceInfo& device : context.devices) {
    if (device.backend == backend && device.name == name) return device.kind == DeviceKind::gpu;
  }
  return backend != "cpu";
}

}  // namespace fusebench
