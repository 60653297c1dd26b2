#pragma once

#include <cstdint>
#include <map>

#include "core/backend.hpp"
#include "vulkan/dispatch.hpp"

namespace fusebench::vulkan {

using Spirv = std::vector<uint32_t>;
using Shaders = std::map<std::string, Spirv, std::less<>>;
using Planners = std::map<std::string, Planner, std::less<>>;

struct Options {
  bool validate = false;  // under Khronos' validation layer; any message from it is a DeviceError
  Shaders shaders = {};   // beside the bundled ones
  Planners planners = {};
};

/// Never empty: throws Unavailable, saying how to get one.
std::vector<DeviceInfo> devices();
std::unique_ptr<Backend> open(const DeviceInfo& device, const Options& options = {});

/// These need no driver. Both are empty in a build without Vulkan.
inline const Shaders& bundled_shaders() { return registry<Spirv>(); }
inline const Planners& bundled_planners() { return registry<Planner>(); }

}  // namespace fusebench::vulkan
