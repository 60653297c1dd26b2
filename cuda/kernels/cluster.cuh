// The blocks of a cluster, which can reach each other's shared memory. Only Hopper and later have clusters, but a lone
// block is a cluster of 1 on any GPU.
#pragma once

#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {

/// The most that every GPU with clusters allows.
constexpr int kClusterBlocks = 8;

/// As PTX names the place of `own` in the block of that rank.
__device__ inline uint32_t cluster_address(uint32_t rank, const void* own) {
  uint32_t address = shared_address(own);
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

template <int Blocks>
struct Cluster {
#if __CUDA_ARCH__ >= 900
  static constexpr bool kIsReal = Blocks > 1;
#else
  static constexpr bool kIsReal = false;
#endif

  __device__ static uint32_t rank() { return blockIdx.x % Blocks; }

  /// Where `own` lies in the block of that rank, which must have started and not yet ended.
  template <class T>
  __device__ static T* in_block(uint32_t rank, T* own) {
    if constexpr (kIsReal) asm("mapa.u64 %0, %0, %1;" : "+l"(own) : "r"(rank));
    return own;
  }

  /// __syncthreads() for all the blocks.
  __device__ static void sync() {
    if constexpr (kIsReal) {
      asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    } else {
      __syncthreads();
    }
  }
};

}  // namespace fusebench::cuda
