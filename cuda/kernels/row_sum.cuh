// One sum over the threads that share a row, for kernels that are bound by latency. Both kinds live in shared memory.
// Every thread calls prepare(), which can overlap the previous kernel, and then total(), once.
#pragma once

#include "cuda/kernels/cluster.cuh"

namespace fusebench::cuda {

class BlockSum {
 public:
  static constexpr int kBlocks = 1;
  static constexpr int kMostThreads = kWarp * kWarp;

  __device__ void prepare() {
    if (threadIdx.x >= blockDim.x / kWarp && threadIdx.x < kWarp) of_warp_[threadIdx.x] = 0;
  }

  __device__ float total(float value) {
    value = lane_sum(value);
    if (threadIdx.x % kWarp == 0) of_warp_[threadIdx.x / kWarp] = value;
    __syncthreads();
    return lane_sum(of_warp_[threadIdx.x % kWarp]);
  }

 private:
  float of_warp_[kWarp];
};

/// Over a cluster, which needs sm_90. Each warp delivers its part to every block.
class ClusterSum {
 public:
  static constexpr int kBlocks = kClusterBlocks;
  static constexpr int kParts = 2 * kWarp;
  static constexpr int kMostThreads = kParts / kBlocks * kWarp;

  __device__ void prepare() {
#if __CUDA_ARCH__ >= 900
    const uint32_t parts = kBlocks * (blockDim.x / kWarp);
    for (uint32_t unused = parts + threadIdx.x; unused < kParts; unused += blockDim.x) of_warp_[unused] = 0;
    if (threadIdx.x == 0) arrived_.prepare(1);
    Cluster<kBlocks>::start();
    if (threadIdx.x == 0) arrived_.expect(parts * sizeof(float));
#endif
  }

  __device__ float total(float value) {
    const uint32_t lane = threadIdx.x % kWarp;
#if __CUDA_ARCH__ >= 900
    const uint32_t part = blockIdx.x % kBlocks * (blockDim.x / kWarp) + threadIdx.x / kWarp;
    value = lane_sum(value);
    if (lane < kBlocks) arrived_.deliver(lane, &of_warp_[part], value);
    arrived_.await(0);
#endif
    const auto pair = load_pack<2>(&of_warp_[2 * lane]);
    return lane_sum(pair[0] + pair[1]);
  }

 private:
  ClusterSignal arrived_;
  float of_warp_[kParts];
};

}  // namespace fusebench::cuda
