// A user's own build of ggml, as a backend.
#pragma once

#include <memory>
#include <vector>

#include "core/backend.hpp"

namespace fusebench::ggml {

/// GPUs first. Throws Unavailable if fusebench was built without ggml, or if ggml has no device.
std::vector<DeviceInfo> devices();

std::unique_ptr<Backend> open(const DeviceInfo& device, Numerics declared = {});

}  // namespace fusebench::ggml
