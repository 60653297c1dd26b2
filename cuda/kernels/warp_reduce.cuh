// Sums and extremes of unsigned integers over a warp.
#pragma once

#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {

__device__ inline uint32_t warp_sum(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(kAllLanes, value);
#else
  return lane_sum(value);
#endif
}

__device__ inline uint32_t warp_max(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(kAllLanes, value);
#else
  for (int distance = 1; distance < kWarp; distance *= 2)
    value = max(value, __shfl_xor_sync(kAllLanes, value, distance));
  return value;
#endif
}

__device__ inline uint32_t warp_min(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_min_sync(kAllLanes, value);
#else
  return ~warp_max(~value);
#endif
}

/// The sum of `value` over this lane and those before it.
__device__ inline uint32_t sum_through_lane(uint32_t value) {
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    // The shuffle itself says whether there is such a lane, which CUDA C++ cannot ask.
    asm volatile("{ .reg .pred p; .reg .u32 r; shfl.sync.up.b32 r|p, %0, %1, 0, -1; @p add.u32 %0, %0, r; }"
                 : "+r"(value)
                 : "r"(distance));
  }
  return value;
}

}  // namespace fusebench::cuda
