// A row of scores, and the integer keys that order them.
#pragma once

#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {

/// Orders scores as unsigned integers, with NaN lowest and −0 equal to +0.
__device__ inline uint32_t rank_of(float score) {
  const uint32_t bits = __float_as_uint(score + 0.0F);
  return isnan(score) ? 0 : bits ^ (static_cast<uint32_t>(static_cast<int32_t>(bits) >> 31) | 0x80000000U);
}

constexpr uint32_t kRankOfMinusInfinity = 0x007fffff;

/// For ranks from −∞'s to +∞'s.
__device__ inline float score_of(uint32_t rank) { return __uint_as_float(rank >> 31 ? rank ^ 0x80000000U : ~rank); }

/// It is `Packed` if it is whole, aligned 16-byte packs.
template <bool Packed>
struct ScoreRow {
  static constexpr int kBatch = 16;

  const float* scores;
  uint32_t stride;
  uint32_t count;

  __device__ float operator[](uint32_t index) const { return scores[Packed ? index : uint64_t{index} * stride]; }

  /// The rank above, the inverted index below. Keys all differ, and ties go to the lowest index with no further rule.
  __device__ uint64_t key(uint32_t index) const { return uint64_t{rank_of((*this)[index])} << 32 | ~index; }

  /// Where this thread's `place`th score of a batch lies in the row. Either way, a warp reads neighbours.
  template <int Threads>
  __device__ static uint32_t index_in(uint32_t batch, int place) {
    return batch * kBatch * Threads +
           (Packed ? (place / 4 * Threads + threadIdx.x) * 4 + place % 4 : place * Threads + threadIdx.x);
  }

  /// The block shares out the row, and each thread calls `visit(scores, batch)`. Places past the end hold NaN.
  template <int Threads, class Visit>
  __device__ void for_each_batch(const Visit& visit) const {
    for (uint32_t batch = 0; batch * kBatch * Threads < count; ++batch) {
      float held[kBatch];
      if constexpr (Packed) {
#pragma unroll
        for (int place = 0; place < kBatch; place += 4) {
          const uint32_t index = index_in<Threads>(batch, place);
          const auto pack = index < count ? load_pack<4>(scores + index) : Pack<float, 4>{NAN, NAN, NAN, NAN};
#pragma unroll
          for (int i = 0; i < 4; ++i) held[place + i] = pack[i];
        }
      } else {
#pragma unroll
        for (int place = 0; place < kBatch; ++place) {
          const uint32_t index = index_in<Threads>(batch, place);
          held[place] = index < count ? (*this)[index] : NAN;
        }
      }
      visit(held, batch);
    }
  }
};

}  // namespace fusebench::cuda
