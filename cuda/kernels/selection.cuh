// One block finds the k largest scores of a row, exactly.
//
// It narrows a range that holds the k-th key: each pass counts the keys' next digit, and moves to the k-th key's bin.
// To spare the row that work, a first reading only finds the maxima of four groups of scores a thread. The k-th of
// those cannot be above the k-th score, and is usually just below it. A second reading shortlists the scores that
// reach it, and the passes run on the shortlist. If crowded scores are too many for the list, passes run on the row
// until they fit. So the worst scores only cost time, and ordinary ones cost a few instructions each.
#pragma once

#include <bit>

#include "cuda/kernels/block_reduce.cuh"
#include "cuda/kernels/score_row.cuh"

namespace fusebench::cuda {

/// The bins of a pass, the groups of the first reading and the places in the shortlist: of each, so many a thread.
constexpr int kPerThread = 4;

template <int Threads, bool PackedScores>
class Selection {
  using Row = ScoreRow<PackedScores>;
  static constexpr int kBins = kPerThread * Threads;
  static constexpr int kDigitBits = std::countr_zero(unsigned{kBins});

  /// The k-th key lies in [low, low + 2^open_bits), with `inside` keys in all; `above` keys lie higher.
  struct Range {
    uint64_t low;
    uint32_t open_bits, inside, above;
  };

 public:
  struct Shared {
    Pack<uint32_t, kPerThread> histogram[Threads];
    uint32_t shortlist[kBins];  // of indices
    uint2 extremes[kWarp];
    uint32_t warp_totals[kWarp];
    Range range;
    uint32_t listed;
  };

  /// Touches no global memory, so it may come before the wait for the previous kernel. k must not exceed the row.
  __device__ Selection(Shared& shared, Row row, uint32_t k) : shared_(shared), row_(row), k_(k) {
    shared.histogram[threadIdx.x] = {};
    if (threadIdx.x == 0) {
      shared.listed = 0;
      shared.range = {};
    }
  }

  /// The whole block must call it.
  __device__ void select() {
    shortlist_by_maxima();
    while (true) {
      if (!has_shortlist_ && range_.above + range_.inside <= kBins) shortlist_range();
      if (range_.above + range_.inside == k_) return;
      for_each_candidate(1U, [&](uint64_t key, uint32_t) { count_digit(key); });
      narrow();
    }
  }

  /// Shares out the picks: calls `visit(index, piece, is live)` for each of every pick's `pieces`.
  template <class Pieces, class Visit>
  __device__ void for_each_pick(const Pieces& pieces, const Visit& visit) const {
    for_each_candidate(pieces, [&](uint64_t key, uint32_t piece) {
      visit(~static_cast<uint32_t>(key), piece, key >> 32 > kRankOfMinusInfinity);
    });
  }

 private:
  __device__ static Range range_between(uint32_t low_rank, uint32_t high_rank, uint32_t inside) {
    return {uint64_t{low_rank} << 32, 64U - __clz(high_rank - low_rank), inside, 0};
  }

  __device__ uint32_t digit_shift() const { return range_.open_bits - min(range_.open_bits, kDigitBits); }

  /// Sets the range, and fills the shortlist if it can.
  __device__ void shortlist_by_maxima() {
    float maxima[kPerThread] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
    row_.template for_each_batch<Threads>([&](const auto& scores, uint32_t) {
#pragma unroll
      for (int place = 0; place < Row::kBatch; ++place) maxima[place % 4] = fmaxf(maxima[place % 4], scores[place]);
    });
    // Groups with no live score stay out of the range, or its bins would be too coarse.
    uint2 extremes = {};
#pragma unroll
    for (const float maximum : maxima) {
      if (maximum > -INFINITY) extremes = {max(extremes.x, ~rank_of(maximum)), max(extremes.y, rank_of(maximum))};
    }
    extremes = block_max<Threads>(extremes, shared_.extremes);
    range_ = range_between(~extremes.x, extremes.y, 0);
#pragma unroll
    for (const float maximum : maxima) {
      if (maximum > -INFINITY) count_digit(uint64_t{rank_of(maximum)} << 32);
    }
    narrow();

    const uint32_t threshold = range_.low >> 32;
    if (threshold == 0) {  // fewer than k groups have a live score
      range_ = range_between(0, ~0U, row_.count);
      return;
    }
    shortlist_from(score_of(threshold));
    range_ = range_between(threshold, extremes.y, shared_.listed);
    has_shortlist_ = range_.inside <= kBins;
  }

  /// Counts every score from `threshold` up, and lists as many as fit.
  __device__ void shortlist_from(float threshold) const {
    row_.template for_each_batch<Threads>([&](const auto& scores, uint32_t batch) {
      uint32_t places = 0;
#pragma unroll
      for (int place = 0; place < Row::kBatch; ++place) places |= (scores[place] >= threshold) << place;
      if (places == 0) return;
      for (uint32_t slot = atomicAdd(&shared_.listed, __popc(places)); places && slot < kBins; places &= places - 1) {
        shared_.shortlist[slot++] = Row::template index_in<Threads>(batch, __ffs(places) - 1);
      }
    });
    __syncthreads();
  }

  /// Lists the keys in and above the range, which must fit.
  __device__ void shortlist_range() {
    if (threadIdx.x == 0) shared_.listed = 0;
    __syncthreads();
    for_each_candidate(1U, [&](uint64_t key, uint32_t) { shared_.shortlist[atomicAdd(&shared_.listed, 1)] = ~key; });
    __syncthreads();
    has_shortlist_ = true;
  }

  /// Calls `visit(key, piece)` for each of the `pieces` of every key in or above the range.
  template <class Pieces, class Visit>
  __device__ void for_each_candidate(const Pieces& pieces, const Visit& visit) const {
    if (has_shortlist_) {
#pragma unroll 1
      for (uint32_t item = threadIdx.x; item / pieces < shared_.listed; item += Threads) {
        if (const uint64_t key = row_.key(shared_.shortlist[item / pieces]); key >= range_.low)
          visit(key, item % pieces);
      }
      return;
    }
#pragma unroll 1
    for (uint32_t index = threadIdx.x; index < row_.count; index += Threads) {
      const uint64_t key = row_.key(index);
#pragma unroll 1
      for (uint32_t piece = 0; piece / pieces == 0 && key >= range_.low; ++piece) visit(key, piece);
    }
  }

  /// Bins run from the highest digit down, so that a prefix sum counts the keys above.
  __device__ void count_digit(uint64_t key) const {
    const uint64_t digit = (key - range_.low) >> digit_shift();
    auto* const bins = reinterpret_cast<uint32_t*>(shared_.histogram);
    if (digit < 1U << (range_.open_bits - digit_shift())) atomicAdd(&bins[kBins - 1 - digit], 1);
  }

  /// Moves to the bin that holds the k-th key, and leaves the histogram clear.
  __device__ void narrow() {
    __syncthreads();
    const auto counts = shared_.histogram[threadIdx.x];
    shared_.histogram[threadIdx.x] = {};
    const uint32_t total = counts[0] + counts[1] + counts[2] + counts[3];
    uint32_t above = range_.above + sum_before(total, shared_.warp_totals);
    if (above < k_ && above + total >= k_) {
#pragma unroll
      for (int i = 0; i < kPerThread; above += counts[i++]) {
        const uint64_t digit = kBins - 1 - (threadIdx.x * kPerThread + i);
        if (above < k_) shared_.range = {range_.low + (digit << digit_shift()), digit_shift(), counts[i], above};
      }
    }
    __syncthreads();
    range_ = shared_.range;
  }

  Shared& shared_;
  Row row_;
  uint32_t k_;
  Range range_;
  bool has_shortlist_ = false;
};

}  // namespace fusebench::cuda
