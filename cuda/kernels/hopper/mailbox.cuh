#pragma once

#include "cuda/kernels/cluster.cuh"
#include "cuda/kernels/hopper/wgmma.cuh"

namespace fusebench::cuda {

/// Carries `Size` floats from each thread of a warpgroup in a cluster's block 1 to its twin in block 0. Both blocks
/// have it at the same place in shared memory, and neither may start or end without the cluster's sync().
template <int Size>
class Mailbox {
 public:
  /// One thread of each block calls it.
  __device__ void prepare() {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(&turn_)), "n"(kWarpgroup) : "memory");
  }

  /// The stores are asynchronous, which spares the sender a fence.
  __device__ void send(const float (&values)[Size], uint32_t round) {
    if (round > 0) await(round - 1);
#pragma unroll
    for (int i = 0; i < Size; i += 4) {
      asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1,%2,%3,%4}, [%5];" ::"r"(
                       cluster_address(0, &packs_[i / 4][threadIdx.x % kWarpgroup])),
                   "f"(values[i]), "f"(values[i + 1]), "f"(values[i + 2]), "f"(values[i + 3]),
                   "r"(cluster_address(0, &turn_))
                   : "memory");
    }
  }

  __device__ void add_received(float (&sums)[Size], uint32_t round) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(&turn_)), "n"(sizeof(sums))
                 : "memory");
    await(round);
#pragma unroll
    for (int i = 0; i < Size; i += 4) {
      const Pack<float, 4> pack = packs_[i / 4][threadIdx.x % kWarpgroup];
#pragma unroll
      for (int j = 0; j < 4; ++j) sums[i + j] += pack[j];
    }
    hold(sums);
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(cluster_address(1, &turn_)) : "memory");
  }

 private:
  __device__ void await(uint32_t round) const {
    for (uint32_t passed = 0; !passed;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
          : "=r"(passed)
          : "r"(shared_address(&turn_)), "r"(round % 2)
          : "memory");
    }
    __syncwarp();
  }

  Pack<float, 4> packs_[Size / 4][kWarpgroup];
  uint64_t turn_;  // in block 0 it passes when the values have come, and in block 1 when they have been read
};

}  // namespace fusebench::cuda
