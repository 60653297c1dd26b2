// Stands in for the backend in a build without Vulkan's headers or glslc.
#include "core/errors.hpp"
#include "vulkan/backend.hpp"

namespace fusebench::vulkan {

constexpr const char* kAbsent = "built without Vulkan; install libvulkan-dev and glslc, and build again";

std::vector<DeviceInfo> devices() { throw Unavailable(kAbsent); }
std::unique_ptr<Backend> open(const DeviceInfo& /*device*/, const Options& /*options*/) { throw Unavailable(kAbsent); }

}  // namespace fusebench::vulkan
