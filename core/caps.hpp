#pragma once

#include <cstdint>
#include <limits>

namespace fusebench {

/// Upper limits on what planners see of a device, so that a large card can run a smaller one's paths.
struct Caps {
  static constexpr int64_t kNone = std::numeric_limits<int32_t>::max();

  int64_t multiprocessors = kNone;
  int64_t shared_bytes = kNone;  // of a block or workgroup
  int64_t architecture = kNone;  // on CUDA: 86 is sm_86
  int64_t l2_bytes = kNone;      // on CUDA
  int64_t threads = kNone;       // on Vulkan, of a workgroup

  bool operator==(const Caps&) const = default;
};

}  // namespace fusebench
