// A row of scores, and the integer keys that order them.
#pragma once

#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {

/// Orders numbers as unsigned integers, with −0 equal to +0.
__device__ inline uint32_t rank_of_number(float score) {
  const uint32_t bits = __float_as_uint(score + 0.0F);
  return bits ^ (static_cast<uint32_t>(static_cast<int32_t>(bits) >> 31) | 0x80000000U);
}

/// NaN ranks lowest.
__device__ inline uint32_t rank_of(float score) { return isnan(score) ? 0 : rank_of_number(score); }

/// A score is live if it is above −∞.
constexpr uint32_t kLowestLiveRank = 0x00800000, kHighestRank = 0xff800000;

/// For ranks from −∞'s to +∞'s.
__device__ inline float score_of(uint32_t rank) { return __uint_as_float(rank >> 31 ? rank ^ 0x80000000U : ~rank); }

/// The rank above, the inverted index below. Keys all differ, and ties go to the lowest index with no further rule.
__device__ inline uint64_t key_of(uint32_t rank, uint32_t index) { return uint64_t{rank} << 32 | ~index; }
__device__ inline uint32_t index_of(uint64_t key) { return ~static_cast<uint32_t>(key); }

/// It is `Packed` if it is whole, aligned 16-byte packs.
template <bool Packed>
struct ScoreRow {
  const float* scores;
  uint32_t stride;
  uint32_t count;

  __device__ float operator[](uint32_t index) const { return scores[Packed ? index : uint64_t{index} * stride]; }
  __device__ uint64_t key(uint32_t index) const { return key_of(rank_of((*this)[index]), index); }
};

/// One thread's share of a row that `Readers` threads read in rounds, four scores each. A warp reads neighbours.
template <bool Packed, int Readers>
class RowReader {
 public:
  __device__ RowReader(const ScoreRow<Packed>& row, uint32_t reader) : first_(Packed ? 4 * reader : reader) {
    own_ = {row.scores + (Packed ? first_ : uint64_t{first_} * row.stride), row.stride,
            row.count - min(first_, row.count)};
    // Or the address is worked out anew for each load.
    asm("" : "+l"(own_.scores));
    __builtin_assume(__isGlobal(own_.scores));
  }

  __device__ bool has(uint32_t round) const { return offset_of(round, 0) < own_.count; }
  __device__ uint32_t index_of(uint32_t round, uint32_t place) const { return first_ + offset_of(round, place); }
  __device__ float at(uint32_t round, uint32_t place) const { return own_[offset_of(round, place)]; }

  /// For a round that it has. Places past the row's end hold NaN.
  __device__ Pack<float, 4> read(uint32_t round) const {
    Pack<float, 4> four;
    if constexpr (Packed) {
      four = load_pack<4>(own_.scores + uint64_t{round} * 4 * Readers);
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) four[i] = offset_of(round, i) < own_.count ? at(round, i) : NAN;
    }
    return four;
  }

 private:
  __device__ static uint32_t offset_of(uint32_t round, uint32_t place) {
    return round * 4 * Readers + place * (Packed ? 1 : Readers);
  }

  uint32_t first_;
  ScoreRow<Packed> own_;  // the row from `first_` on
};

}  // namespace fusebench::cuda
