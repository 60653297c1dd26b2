#pragma once

#include <functional>
#include <map>

#include "core/backend.hpp"

namespace fusebench::cuda {

constexpr int kFirstArchitectureWithPdl = 90;

struct Plan;  // launch.hpp
using Planners = std::map<std::string, std::function<void(const Step&, Plan&)>, std::less<>>;

/// Never empty: throws Unavailable, saying how to get one.
std::vector<DeviceInfo> devices();
/// `extra` adds kernels to the bundled ones.
std::unique_ptr<Backend> open(const DeviceInfo& device, const Planners& extra = {});

}  // namespace fusebench::cuda
