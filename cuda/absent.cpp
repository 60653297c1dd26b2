// Stands in for the backend in a build without the CUDA Toolkit.
#include "core/errors.hpp"
#include "cuda/backend.hpp"

namespace fusebench::cuda {

constexpr const char* kAbsent =
    "built without CUDA; install the CUDA Toolkit 12 or later (https://developer.nvidia.com/cuda-downloads), "
    "put nvcc on PATH and build again";

std::vector<DeviceInfo> devices() { throw Unavailable(kAbsent); }
std::unique_ptr<Backend> open(const DeviceInfo& /*device*/, const Planners& /*extra*/) { throw Unavailable(kAbsent); }

}  // namespace fusebench::cuda
