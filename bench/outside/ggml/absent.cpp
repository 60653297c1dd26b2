// Takes the backend's place in a build without ggml.

#include "bench/outside/ggml/backend.hpp"
#include "core/errors.hpp"

namespace fusebench::ggml {
namespace {

constexpr const char* kHowToGet =
    "built without ggml; configure with -DFUSEBENCH_GGML=DIR, a build folder or an install of llama.cpp or ggml";

}  // namespace

std::vector<DeviceInfo> devices() { throw Unavailable(kHowToGet); }

std::unique_ptr<Backend> open(const DeviceInfo& /*device*/, Numerics /*declared*/) { throw Unavailable(kHowToGet); }

}  // namespace fusebench::ggml
