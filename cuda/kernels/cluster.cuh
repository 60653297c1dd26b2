// The blocks of a cluster, which can reach each other's shared memory. Only Hopper and later have clusters, but a lone
// block is a cluster of 1 on any GPU.
#pragma once

#include "cuda/kernels/signal.cuh"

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

  /// __syncthreads() for all the blocks.
  __device__ static void sync() {
    if constexpr (kIsReal) {
      asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    } else {
      __syncthreads();
    }
  }

  /// A barrier in two halves, which is quick because it says nothing about memory.
  __device__ static void arrive() {
    if constexpr (kIsReal) asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
  }
  __device__ static void wait() {
    if constexpr (kIsReal) asm volatile("barrier.cluster.wait;" ::: "memory");
  }

  /// __syncthreads(), after which every block has started, and its signals may be sent.
  __device__ static void start() {
    __syncthreads();
    if constexpr (kIsReal) asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    arrive(), wait();
  }
};

/// Comes between a thread's own accesses to shared memory and asynchronous ones: wgmma's, the copy engine's, or another
/// block's deliveries. It may stand before the signal that lies between them, or after a signal within the block.
__device__ inline void publish_shared() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// A signal that the cluster's other blocks can send, and that can wait for values from them. That takes one trip
/// between SMs, where sync() would first wait for all earlier stores to memory. So would a release at cluster scope,
/// which is why these keep PTX's default of block scope, as CUTLASS's cluster barriers do. They order nothing else.
class ClusterSignal : public Signal {
 public:
  __device__ void send_to(uint32_t rank) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(cluster_address(rank, this)) : "memory");
  }

  /// Sends to the block of that rank, and holds its round back until so many more bytes have been delivered there.
  __device__ void announce(uint32_t rank, uint32_t bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cluster.b64 _, [%0], %1;" ::"r"(cluster_address(rank, this)),
                 "r"(bytes)
                 : "memory");
  }

  /// The same for this block.
  __device__ void expect(uint32_t bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes) : "memory");
  }

  /// Stores to `place` in the block of that rank, and counts the bytes on its signal.
  template <class T>
  __device__ void deliver(uint32_t rank, T* place, const T& value) {
    const uint32_t to = cluster_address(rank, place), signal = cluster_address(rank, this);
    const auto words = __builtin_bit_cast(Pack<uint32_t, sizeof(T) / 4>, value);
    if constexpr (sizeof(T) == 4) {
      asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %2, [%1];" ::"r"(to), "r"(signal),
                   "r"(words[0])
                   : "memory");
    } else if constexpr (sizeof(T) == 8) {
      asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [%0], {%2,%3}, [%1];" ::"r"(to),
                   "r"(signal), "r"(words[0]), "r"(words[1])
                   : "memory");
    } else {
      static_assert(sizeof(T) == 16);
      asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%2,%3,%4,%5}, [%1];" ::"r"(to),
                   "r"(signal), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                   : "memory");
    }
  }

  /// The same for whole 16-byte packs that this block holds at that place, after publish_shared(). They must stay as
  /// they are, and the block alive, until they have arrived.
  __device__ void deliver_copy(uint32_t rank, void* place, uint32_t bytes) {
    asm volatile("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                     cluster_address(rank, place)),
                 "r"(shared_address(place)), "r"(bytes), "r"(cluster_address(rank, this))
                 : "memory");
  }
};

}  // namespace fusebench::cuda
