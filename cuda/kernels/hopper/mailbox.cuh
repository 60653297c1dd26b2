#pragma once

#include "cuda/kernels/cluster.cuh"
#include "cuda/kernels/hopper/wgmma.cuh"

namespace fusebench::cuda {

/// Carries `Size` floats from each thread of a warpgroup in a cluster's block 1 to its twin in block 0. Both blocks
/// have it at the same place in shared memory, and neither may use it before the cluster's start(), nor end without its
/// sync().
template <int Size>
class Mailbox {
 public:
  /// One thread of each block calls it.
  __device__ void prepare() { turn_.prepare(kWarpgroup); }

  __device__ void send(const float (&values)[Size], uint32_t round) {
    if (round > 0) turn_.await(round - 1);
#pragma unroll
    for (int i = 0; i < Size; i += 4)
      turn_.deliver(0, &packs_[i / 4][threadIdx.x % kWarpgroup],
                    Pack<float, 4>{values[i], values[i + 1], values[i + 2], values[i + 3]});
  }

  __device__ void add_received(float (&sums)[Size], uint32_t round) {
    turn_.expect(sizeof(sums));
    turn_.await(round);
#pragma unroll
    for (int i = 0; i < Size; i += 4) {
      const Pack<float, 4> pack = packs_[i / 4][threadIdx.x % kWarpgroup];
#pragma unroll
      for (int j = 0; j < 4; ++j) sums[i + j] += pack[j];
    }
    // A signal to another block can overtake these loads, and its next values would then be read in their place.
    publish_shared();
    turn_.send_to(1);
  }

 private:
  Pack<float, 4> packs_[Size / 4][kWarpgroup];
  ClusterSignal turn_;  // in block 0 it passes when the values have come, and in block 1 when they have been read
};

}  // namespace fusebench::cuda
