// The devices of the ggml that this process has loaded.
#pragma once

#include "core/backend.hpp"

namespace fusebench::ggml {

/// GPUs first.
std::vector<DeviceInfo> local_devices();

/// One that `traces` is for nothing else.
std::unique_ptr<Backend> open_local(int index, int threads, bool traces);

}  // namespace fusebench::ggml
