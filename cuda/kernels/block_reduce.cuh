// Sums and maxima of unsigned integers over a warp or a block. They are on the selection's critical path, where CUB's
// block scan, which has each thread add up every warp's total, costs several times as much.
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

/// The sum of `value` over the threads before this one. A barrier must come between two calls.
__device__ inline uint32_t sum_before(uint32_t value, uint32_t (&warp_totals)[kWarp]) {
  const uint32_t lane = threadIdx.x % kWarp;
  const uint32_t warp = threadIdx.x / kWarp;
  uint32_t through_own = value;
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const uint32_t earlier = __shfl_up_sync(kAllLanes, through_own, distance);
    if (lane >= distance) through_own += earlier;
  }
  if (lane == kWarp - 1) warp_totals[warp] = through_own;
  __syncthreads();
  return warp_sum(lane < warp ? warp_totals[lane] : 0) + through_own - value;
}

/// The largest of each of two values over the block, in every thread. A barrier must come between two calls.
template <int Threads>
__device__ uint2 block_max(uint2 values, uint2 (&of_warp)[kWarp]) {
  const uint32_t lane = threadIdx.x % kWarp;
  values = {warp_max(values.x), warp_max(values.y)};
  if (lane == 0) of_warp[threadIdx.x / kWarp] = values;
  __syncthreads();
  values = of_warp[lane % (Threads / kWarp)];
  return {warp_max(values.x), warp_max(values.y)};
}

}  // namespace fusebench::cuda
