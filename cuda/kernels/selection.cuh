// One block finds the k largest scores of a row, exactly, by radix selection.
//
// Each score becomes a 64-bit key: its rank above, its inverted index below. Keys are then all distinct, and ties go
// to the lowest index with no further rule. Each pass counts the keys' next digit and narrows the range that holds the
// k-th. Once the keys at or above that range fit a shortlist in shared memory, the passes continue there. The counts
// say so beforehand, so the list cannot overflow: crowded scores only cost more passes over the row. Ordinary scores
// take two, and those passes bound the time.
#pragma once

#include <bit>
#include <cub/block/block_scan.cuh>

#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {

/// Room for k = 2048 and the keys that share its digit, within 48 KiB beside the histogram and a tile.
constexpr uint32_t kShortlistSize = 2816;
constexpr int kBinsPerThread = 4;

/// Orders scores as unsigned integers, with NaN lowest and −0 equal to +0.
__device__ inline uint32_t rank_of(float score) {
  const uint32_t bits = __float_as_uint(score + 0.0F);
  return isnan(score) ? 0 : bits ^ (static_cast<uint32_t>(static_cast<int32_t>(bits) >> 31) | 0x80000000U);
}

constexpr uint32_t kRankOfMinusInfinity = 0x007fffff;

template <int Threads>
class Selection {
  static constexpr int kBins = kBinsPerThread * Threads;
  static constexpr int kDigitBits = std::countr_zero(unsigned{kBins});
  using Scan = cub::BlockScan<uint32_t, Threads, cub::BLOCK_SCAN_WARP_SCANS>;

  /// The k-th key lies in [low, low + 2^open_bits), with `inside` keys in all; `above` keys lie higher.
  struct Range {
    uint64_t low;
    uint32_t open_bits, inside, above;
  };

 public:
  struct Shared {
    Pack<uint32_t, kBinsPerThread> histogram[Threads];
    uint64_t shortlist[kShortlistSize];
    typename Scan::TempStorage scan;
    Range range;
    uint32_t listed;
  };

  /// The whole block must call it. k must not exceed `count`.
  __device__ Selection(Shared& shared, const float* scores, uint32_t stride, uint32_t count, uint32_t k)
      : shared_(shared), scores_(scores), stride_(stride), count_(count), k_(k), range_{0, 64, count, 0} {
    if (threadIdx.x == 0) shared.listed = 0;
    shared.histogram[threadIdx.x] = {};
    __syncthreads();
    if (!is_settled() && !fits_shortlist()) {
      // Every key takes part in the first pass, and only its rank matters.
      scan_row([&](uint32_t rank, uint32_t) { atomicAdd(bin(rank >> (32 - kDigitBits)), 1); });
      narrow();
    }
    while (true) {
      if (!has_shortlist_ && fits_shortlist()) make_shortlist();
      if (is_settled()) return;
      for_each_candidate([&](uint64_t key) { count_digit(key); });
      narrow();
    }
  }

  /// Shares out the picks: calls `visit(index, piece, is live)` for each of every pick's `pieces`.
  template <class Visit>
  __device__ void for_each_pick(uint32_t pieces, const Visit& visit) const {
    const auto visit_key = [&](uint64_t key, uint32_t piece) {
      visit(~static_cast<uint32_t>(key), piece, key >> 32 > kRankOfMinusInfinity);
    };
    if (!has_shortlist_) {
      return for_each_candidate([&](uint64_t key) {
        for (uint32_t piece = 0; piece < pieces; ++piece) visit_key(key, piece);
      });
    }
    for (uint32_t item = threadIdx.x; item < shared_.listed * pieces; item += Threads) {
      if (const uint64_t key = shared_.shortlist[item / pieces]; key >= range_.low) visit_key(key, item % pieces);
    }
  }

 private:
  __device__ bool is_settled() const { return range_.above + range_.inside == k_; }
  __device__ bool fits_shortlist() const { return range_.above + range_.inside <= kShortlistSize; }
  __device__ uint32_t digit_shift() const { return range_.open_bits - min(range_.open_bits, kDigitBits); }

  /// Bins run from the highest digit down, so that a prefix sum counts the keys above.
  __device__ uint32_t* bin(uint32_t digit) const {
    return reinterpret_cast<uint32_t*>(shared_.histogram) + (kBins - 1 - digit);
  }

  /// Calls `visit(rank, index)` for every score.
  template <class Visit>
  __device__ void scan_row(const Visit& visit) const {
    constexpr int kInFlight = 4;
    // Scores before the first 16-byte boundary, and after the last, are read singly.
    const uint32_t lead =
        stride_ == 1 ? min(count_, static_cast<uint32_t>(-reinterpret_cast<uintptr_t>(scores_) % 16 / 4)) : count_;
    const uint32_t packs = (count_ - lead) / 4;
    for (uint32_t first = threadIdx.x; first < packs; first += kInFlight * Threads) {
      Pack<float, 4> held[kInFlight];
#pragma unroll
      for (int j = 0; j < kInFlight; ++j)
        held[j] = load_pack<4>(scores_ + lead + 4 * min(first + j * Threads, packs - 1));
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
        if (first + j * Threads >= packs) break;
#pragma unroll
        for (int i = 0; i < 4; ++i) visit(rank_of(held[j][i]), lead + 4 * (first + j * Threads) + i);
      }
    }
    for (uint32_t single = threadIdx.x; single < count_ - 4 * packs; single += Threads) {
      const uint32_t index = single < lead ? single : single + 4 * packs;
      visit(rank_of(scores_[uint64_t{index} * stride_]), index);
    }
  }

  /// Calls `visit(key)` for every key at or above the range.
  template <class Visit>
  __device__ void for_each_candidate(const Visit& visit) const {
    if (has_shortlist_) {
      for (uint32_t j = threadIdx.x; j < shared_.listed; j += Threads) {
        if (shared_.shortlist[j] >= range_.low) visit(shared_.shortlist[j]);
      }
      return;
    }
    scan_row([&](uint32_t rank, uint32_t index) {
      if (const uint64_t key = uint64_t{rank} << 32 | ~index; key >= range_.low) visit(key);
    });
  }

  __device__ void count_digit(uint64_t key) const {
    const uint64_t digit = (key - range_.low) >> digit_shift();
    if (digit < uint64_t{1} << (range_.open_bits - digit_shift())) atomicAdd(bin(digit), 1);
  }

  __device__ void make_shortlist() {
    for_each_candidate([&](uint64_t key) { shared_.shortlist[atomicAdd(&shared_.listed, 1)] = key; });
    __syncthreads();
    has_shortlist_ = true;
  }

  /// Moves to the bin that holds the k-th key, and leaves the histogram clear.
  __device__ void narrow() {
    __syncthreads();
    const auto counts = shared_.histogram[threadIdx.x];
    shared_.histogram[threadIdx.x] = {};
    uint32_t above = counts[0] + counts[1] + counts[2] + counts[3];
    Scan(shared_.scan).ExclusiveSum(above, above);
    above += range_.above;
#pragma unroll
    for (int i = 0; i < kBinsPerThread; above += counts[i++]) {
      if (above >= k_ || above + counts[i] < k_) continue;
      const uint64_t digit = kBins - 1 - (threadIdx.x * kBinsPerThread + i);
      shared_.range = {range_.low + (digit << digit_shift()), digit_shift(), counts[i], above};
    }
    __syncthreads();
    range_ = shared_.range;
  }

  Shared& shared_;
  const float* scores_;
  uint32_t stride_, count_, k_;
  Range range_;
  bool has_shortlist_ = false;
};

}  // namespace fusebench::cuda
