// The keys that a selection still considers, in shared memory.
//
// In a cluster, each block fills a segment and copies it to the others, so that all end up with the whole list. The
// segments take the slots in turn, so the slots that a thread visits all lie in one.
#pragma once

#include "cuda/kernels/cluster.cuh"
#include "cuda/kernels/warp_reduce.cuh"

namespace fusebench::cuda {

template <int Threads, int Blocks>
class Shortlist {
  using Team = Cluster<Blocks>;

 public:
  static constexpr int kPlaces = 4 * Threads, kSegmentPlaces = kPlaces / Blocks;

  struct Shared {
    alignas(16) uint64_t segments[Blocks][kSegmentPlaces + 2];  // the gap keeps them in different banks
    uint32_t count_of_block[Blocks];
    ClusterSignal keys_came;
    uint32_t claimed, kept;
  };

  /// The cluster's start() must follow.
  __device__ explicit Shortlist(Shared& shared) : shared_(shared) {
    if (threadIdx.x != 0) return;
    if constexpr (Team::kIsReal) shared.keys_came.prepare(Blocks);
    shared.claimed = shared.kept = 0;
  }

  /// False while the keys are too many for it.
  __device__ bool exists() const { return end_ <= kPlaces; }
  /// Past this thread's last slot. Only a list that a cluster made has different ends.
  __device__ uint32_t end() const { return end_; }
  __device__ void resize(uint32_t keys) { end_ = keys; }
  __device__ uint64_t& operator[](uint32_t slot) const { return shared_.segments[slot % Blocks][slot / Blocks]; }

  /// The first of so many places in the block's own segment, which may lie past its end. The whole warp must call it.
  __device__ uint32_t claim(uint32_t places) const {
    const uint32_t total = warp_sum(places);
    uint32_t first = 0;
    if (threadIdx.x % kWarp == 0) first = atomicAdd(&shared_.claimed, total);
    const uint32_t before = sum_through_lane(places) - places;
    return __shfl_sync(kAllLanes, first, 0) + before;
  }
  __device__ uint64_t& own(uint32_t place) const { return shared_.segments[Team::rank()][place]; }

  /// Makes the list of what the cluster has claimed. reclaim() must follow before it changes, or the block ends.
  __device__ void gather() {
    if constexpr (Team::kIsReal) {
      exchange_segments();
    } else {
      __syncthreads();
      end_ = shared_.claimed;
    }
  }

  /// Waits until every block has this one's segment.
  __device__ void reclaim() const { Team::wait(); }

  /// Lists the `count` keys that `for_each_key(add)` adds, which must fit.
  template <class ForEachKey>
  __device__ void refill(uint32_t count, const ForEachKey& for_each_key) {
    if (threadIdx.x == 0) shared_.claimed = 0;
    __syncthreads();
    for_each_key([&](uint64_t key) { (*this)[atomicAdd(&shared_.claimed, 1)] = key; });
    __syncthreads();
    end_ = count;
  }

  /// Once only, and `lowest` must be above 0.
  __device__ void drop_below(uint64_t lowest) {
    uint64_t keys[kPlaces / Threads];
#pragma unroll
    for (int i = 0; i < kPlaces / Threads; ++i) {
      const uint32_t slot = i * Threads + threadIdx.x;
      keys[i] = slot < end_ ? (*this)[slot] : 0;
    }
    __syncthreads();
#pragma unroll
    for (const uint64_t key : keys) {
      if (key >= lowest) (*this)[atomicAdd(&shared_.kept, 1)] = key;
    }
    __syncthreads();
    end_ = shared_.kept;
  }

 private:
  __device__ void exchange_segments() {
    publish_shared();
    __syncthreads();
    // A warp for each block, since a warp starts its lanes' copies one by one.
    if (const uint32_t to = threadIdx.x / kWarp; to < Blocks && threadIdx.x % kWarp == 0) {
      const uint32_t count = shared_.claimed;
      const uint32_t bytes = to == Team::rank() ? 0 : (min(count, kSegmentPlaces) + 1) / 2 * 16;
      shared_.keys_came.announce(to, bytes + sizeof(count));
      shared_.keys_came.deliver(to, &shared_.count_of_block[Team::rank()], count);
      if (bytes > 0) shared_.keys_came.deliver_copy(to, &own(0), bytes);
    }
    shared_.keys_came.await(0);
    Team::arrive();
    const uint32_t count = shared_.count_of_block[threadIdx.x % Blocks];
    end_ = warp_max(count) > kSegmentPlaces ? kPlaces + 1 : count * Blocks;
  }

  Shared& shared_;
  uint32_t end_;
};

}  // namespace fusebench::cuda
