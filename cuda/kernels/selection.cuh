// A block finds the k largest scores of a row, exactly.
//
// It narrows a range that holds the k-th key: each pass counts the keys' next digit, and moves to the k-th key's bin.
// Once a warp's worth of keys is left, as is usual after one pass, they are compared with each other.
//
// The passes run on a shortlist in shared memory, which a short row fits whole. Of a longer row, each thread first
// finds the maxima of four groups of its scores. The k-th of those cannot be above the k-th score, and is usually just
// below it, so the scores that reach it make the shortlist. To find them, a thread rereads only those of its eight
// sections whose maxima reach it too. Groups part neighbours, which are often alike; sections keep them together, as
// loads do. If crowded scores are too many for the list, passes run on the row until they fit, so the worst scores only
// cost time.
//
// The blocks of a cluster share out both readings, and each ends up with the whole shortlist.
//
// After the first reading, the time goes on a chain of short steps between barriers, so every instruction counts.
#pragma once

#include "cuda/kernels/divisor.cuh"
#include "cuda/kernels/score_row.cuh"
#include "cuda/kernels/shortlist.cuh"

namespace fusebench::cuda {

template <int Threads, int Blocks, bool PackedScores>
class Selection {
  using Row = ScoreRow<PackedScores>;
  using Team = Cluster<Blocks>;
  using List = Shortlist<Threads, Blocks>;
  static constexpr int kReaders = Blocks * Threads;
  /// In the shortlist. As many as there are groups, which leaves room to spare while those are at least 2k.
  static constexpr int kPlaces = List::kPlaces;
  /// A section is every eighth round of a thread's loads. A round of each is in flight, and their scores number 32.
  static constexpr int kSections = 8;
  /// Enough bins to leave a few keys in the k-th's, and few enough for eight warps to scan, at four a thread.
  static constexpr int kDigitBits = std::countr_zero(4U * std::min(Threads, 8 * kWarp));
  static_assert(kDigitBits >= 9, "a wider bin that starts at +inf would wrap round to the dead keys");
  static constexpr int kBins = 1 << kDigitBits;
  static constexpr int kScanners = kBins / 4;
  static constexpr uint32_t kUncounted = ~0U;  // passes for too many

  /// The k-th key lies in [low, low + width], with `inside` keys in all; `above` keys lie higher.
  struct alignas(16) Range {
    uint64_t low, width;
    uint32_t digit_shift, inside, above;
  };

  struct Maxima {
    float of_group[4], of_section[kSections];
  };

 public:
  struct Shared {
    Pack<uint32_t, 4> histogram[kScanners];
    typename List::Shared shortlist;
    uint64_t finalists[kWarp];
    uint32_t warp_totals[kScanners / kWarp];
    Range range;
    uint2 extremes[Threads / kWarp];
    uint2 bounds_of_block[Blocks];
    ClusterSignal bounds_came;
    uint32_t n_finalists;
  };

  /// Touches no global memory, so it may come before the wait for the previous kernel. k must not exceed the row.
  __device__ Selection(Shared& shared, Row row, uint32_t k)
      : shared_(shared), list_(shared.shortlist), row_(row), own_(row, reader()), k_(k) {
    if (threadIdx.x < kScanners) shared.histogram[threadIdx.x] = {};
    if (threadIdx.x == 0) {
      if constexpr (Team::kIsReal) shared.bounds_came.prepare(Blocks);
      shared.n_finalists = 0;
    }
    Team::start();
  }

  /// The whole cluster must call this, and then the whole block one of the two ways to select.
  __device__ void make_shortlist() { Blocks == 1 && row_.count <= kPlaces ? list_whole_row() : list_by_maxima(); }

  /// A likely pick, whose data is worth fetching early; or 0.
  __device__ uint32_t listed_index(uint32_t slot) const {
    return slot < list_.end() && list_.exists() ? index_of(list_[slot]) : 0;
  }

  /// Leaves dead scores out, so there may be fewer than k picks.
  __device__ void select_live() {
    bool is_lent = Team::kIsReal;  // a cluster's list is uncounted, so there is a first pass
    while (range_.above + range_.inside > k_ && range_.inside > kWarp) {
      for_each_key([&](uint64_t key) { count_if(is_inside(key), key - range_.low); });
      narrow(k_);
      if (is_lent) list_.reclaim(), is_lent = false;
      if (!list_.exists() && range_.above + range_.inside <= kPlaces) list_range();
    }
    if (range_.above + range_.inside > k_) rank_finalists();
  }

  /// Makes up the k picks with dead scores.
  __device__ void select_all() {
#pragma unroll 1
    while (true) {
      select_live();
      const uint32_t picked = range_.above + range_.inside;
      if (picked >= k_) return;
      range_ = range_between(0, kLowestLiveRank - 1, row_.count - picked, picked);
      if (row_.count > kPlaces) list_.resize(kUncounted);
    }
  }

  /// After select_live(): leaves only the picks in the shortlist, if there is one.
  __device__ void drop_the_rest() {
    if (list_.exists()) list_.drop_below(range_.low);
  }

  /// Shares out the picks: calls `visit(index)` for each.
  template <class Visit>
  __device__ void for_each_pick(const Visit& visit) const {
    for_each_key([&](uint64_t key) {
      if (key >= range_.low) visit(index_of(key));
    });
  }

  /// After drop_the_rest(), shares out their pieces: calls `visit(index, piece)` for each of every pick's `pieces`.
  template <class Visit>
  __device__ void for_each_piece(const Divisor& pieces, const Visit& visit) const {
    if (!list_.exists()) {
      return for_each_pick([&](uint32_t index) {
#pragma unroll 1
        for (uint32_t piece = 0; piece / pieces == 0; ++piece) visit(index, piece);
      });
    }
#pragma unroll 1
    for (uint32_t item = threadIdx.x; item / pieces < list_.end(); item += Threads)
      visit(index_of(list_[item / pieces]), item % pieces);
  }

 private:
  __device__ static Range range_between(uint32_t low_rank, uint32_t high_rank, uint32_t inside, uint32_t above = 0) {
    const uint32_t width = high_rank - low_rank;
    return {uint64_t{low_rank} << 32, key_of(width, 0), 64U - kDigitBits - __clz(width), inside, above};
  }

  __device__ static uint32_t lane() { return threadIdx.x % kWarp; }
  __device__ static uint32_t warp() { return threadIdx.x / kWarp; }
  /// The blocks take turns by the warp, so that each sees a fair sample of the row.
  __device__ static uint32_t reader() {
    return Blocks == 1 ? threadIdx.x : (warp() * Blocks + Team::rank()) * kWarp + lane();
  }

  /// The lowest and highest of the block's live ranks. With the dead ones, a range's bins would be too coarse.
  __device__ uint2 live_extremes(const uint32_t (&ranks)[4]) const {
    // Taking off the lowest live rank wraps the dead ones to the top.
    uint32_t lowest = kHighestRank - kLowestLiveRank, highest = 0;
#pragma unroll
    for (const uint32_t rank : ranks) lowest = min(lowest, rank - kLowestLiveRank), highest = max(highest, rank);
    const uint2 of_warp = {warp_min(lowest), warp_max(highest)};
    if (lane() == 0) shared_.extremes[warp()] = of_warp;
    __syncthreads();
    const uint2 of_other = shared_.extremes[threadIdx.x % (Threads / kWarp)];
    lowest = warp_min(of_other.x) + kLowestLiveRank;
    return {lowest, max(lowest, warp_max(of_other.y))};
  }

  __device__ void list_whole_row() {
    float scores[4];
    uint32_t ranks[4] = {};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (const uint32_t index = i * Threads + threadIdx.x; index < row_.count) scores[i] = row_[index];
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const uint32_t index = i * Threads + threadIdx.x;
      if (index >= row_.count) break;
      ranks[i] = rank_of(scores[i]);
      list_[index] = key_of(ranks[i], index);
    }
    list_.resize(row_.count);
    const uint2 live = live_extremes(ranks);
    range_ = range_between(live.x, live.y, kUncounted);
  }

  __device__ Maxima read_maxima() const {
    Maxima maxima;
#pragma unroll
    for (float& maximum : maxima.of_group) maximum = -INFINITY;
#pragma unroll
    for (float& maximum : maxima.of_section) maximum = -INFINITY;
#pragma unroll 1
    for (uint32_t first = 0; own_.has(first); first += kSections) {
      Pack<float, 4> fours[kSections];
#pragma unroll
      for (int j = 0; j < kSections; ++j) {
        if (own_.has(first + j)) fours[j] = own_.read(first + j);
      }
#pragma unroll
      for (int j = 0; j < kSections; ++j) {
        if (!own_.has(first + j)) break;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          maxima.of_group[i] = fmaxf(maxima.of_group[i], fours[j][i]);
          maxima.of_section[j] = fmaxf(maxima.of_section[j], fours[j][i]);
        }
      }
    }
    return maxima;
  }

  /// Ranks between which k scores lie, or else all the live ones. Each block vouches for its share of the k.
  __device__ uint2 bounds_from(const float (&maxima)[4]) {
    uint32_t ranks[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) ranks[i] = rank_of_number(maxima[i]);
    const uint2 live = live_extremes(ranks);
    range_ = range_between(live.x, live.y, kUncounted);
#pragma unroll
    for (const uint32_t rank : ranks) count_if(rank >= live.x, uint64_t{rank - live.x} << 32);
    narrow((k_ + Blocks - 1) / Blocks);
    const uint32_t threshold = range_.inside > 0 ? range_.low >> 32 : kLowestLiveRank;
    return Team::kIsReal ? widest_in_cluster({threshold, live.y}) : uint2{threshold, live.y};
  }

  __device__ uint2 widest_in_cluster(uint2 bounds) const {
    if constexpr (Team::kIsReal) {
      if (threadIdx.x < Blocks) {
        shared_.bounds_came.announce(threadIdx.x, sizeof(bounds));
        shared_.bounds_came.deliver(threadIdx.x, &shared_.bounds_of_block[Team::rank()], bounds);
      }
      shared_.bounds_came.await(0);
      bounds = shared_.bounds_of_block[threadIdx.x % Blocks];
    }
    return {warp_min(bounds.x), warp_max(bounds.y)};
  }

  __device__ void list_by_maxima() {
    const Maxima maxima = read_maxima();
    const uint2 bounds = bounds_from(maxima.of_group);
    const float threshold = score_of(bounds.x);
    list_from(threshold, reaching(maxima.of_section, threshold));
    list_.gather();
    range_ = range_between(bounds.x, bounds.y, Team::kIsReal ? kUncounted : list_.end());
  }

  /// A bit for each value from `threshold` up. Summed as floats, which Hopper issues twice as fast as integers.
  template <int Count>
  __device__ static uint32_t reaching(const float (&values)[Count], float threshold) {
    float bits = 0x1p23F;
#pragma unroll
    for (int i = 0; i < Count; ++i) bits = fmaf(values[i] >= threshold, 1 << i, bits);
    return __float_as_uint(bits) % (1 << Count);
  }

  /// Counts every score from `threshold` up, and lists as many as fit. Only these sections have any.
  __device__ void list_from(float threshold, uint32_t sections) const {
#pragma unroll 1
    for (uint32_t first = 0; first * 4 * kReaders < row_.count; first += kSections) {
      uint32_t places = 0;
      for (uint32_t rest = sections; rest != 0;) {
        const uint32_t j = take_bit(rest);
        if (own_.has(first + j)) places |= reaching(own_.read(first + j).values, threshold) << 4 * j;
      }
      for (uint32_t slot = list_.claim(__popc(places)); places != 0 && slot < List::kSegmentPlaces; ++slot) {
        const uint32_t bit = take_bit(places), round = first + bit / 4, place = bit % 4;
        const uint64_t key = key_of(rank_of_number(own_.at(round, place)), own_.index_of(round, place));
        list_.own(slot) = key;
      }
    }
  }

  /// Clears the highest bit, and says which it was.
  __device__ static uint32_t take_bit(uint32_t& bits) {
    const uint32_t bit = 31 - __clz(bits);
    bits ^= 1U << bit;
    return bit;
  }

  /// Lists the keys in and above the range, which must fit.
  __device__ void list_range() {
    list_.refill(range_.above + range_.inside, [&](const auto& add) {
      for_each_key([&](uint64_t key) {
        if (key >= range_.low) add(key);
      });
    });
  }

  /// Shares out the shortlist, or without one the row.
  template <class Visit>
  __device__ void for_each_key(const Visit& visit) const {
    if (list_.exists()) {
#pragma unroll 1
      for (uint32_t slot = threadIdx.x; slot < list_.end(); slot += Threads) visit(list_[slot]);
    } else {
#pragma unroll 1
      for (uint32_t index = threadIdx.x; index < row_.count; index += Threads) visit(row_.key(index));
    }
  }

  __device__ bool is_inside(uint64_t key) const { return key - range_.low <= range_.width; }

  /// Bins run from the highest digit down, so that a prefix sum counts the keys above.
  __device__ void count_if(bool counts, uint64_t above_low) const {
    const uint32_t digit = above_low >> range_.digit_shift;
    uint32_t* const bin = &shared_.histogram[kScanners - 1][3] - digit;
    if (counts) atomicAdd(bin, 1);
  }

  /// Moves to the bin that holds the k-th key, or, with too few keys, to an empty range below them all. It leaves the
  /// histogram clear.
  __device__ void narrow(uint32_t k) {
    __syncthreads();
    Pack<uint32_t, 4> counts;
    uint32_t total, through;
    if (threadIdx.x < kScanners) {
      counts = shared_.histogram[threadIdx.x];
      shared_.histogram[threadIdx.x] = {};
      total = counts[0] + counts[1] + counts[2] + counts[3];
      through = sum_through_lane(total);
      if (lane() == kWarp - 1) shared_.warp_totals[warp()] = through;
    }
    __syncthreads();  // with a named barrier for the scanners alone, compute-sanitizer reports races
    if (threadIdx.x < kScanners) {
      through += range_.above + warp_sum(lane() < warp() ? shared_.warp_totals[lane()] : 0);
      uint32_t above = through - total;
      if (above < k && through >= k) {
        uint32_t bin = 4 * threadIdx.x, inside = counts[0];
#pragma unroll
        for (int i = 1; i < 4; ++i) {
          if (above + inside < k) above += inside, inside = counts[i], ++bin;
        }
        const uint32_t shift = range_.digit_shift;
        shared_.range = {range_.low + (uint64_t{kBins - 1 - bin} << shift), (uint64_t{1} << shift) - 1,
                         shift - min(shift, kDigitBits), inside, above};
      }
      if (threadIdx.x == kScanners - 1 && through < k) shared_.range = {range_.low, 0, 0, 0, through};
    }
    __syncthreads();
    range_ = shared_.range;
  }

  /// For a range with at most a warp's worth of keys: each warp counts those above one of them.
  __device__ void rank_finalists() {
    for_each_key([&](uint64_t key) {
      if (is_inside(key)) shared_.finalists[atomicAdd(&shared_.n_finalists, 1)] = key;
    });
    __syncthreads();
#pragma unroll 1
    for (uint32_t j = warp(); j < range_.inside; j += Threads / kWarp) {
      const uint64_t key = shared_.finalists[j];
      const uint32_t higher =
          __popc(__ballot_sync(kAllLanes, lane() < range_.inside && shared_.finalists[lane()] > key));
      if (lane() == 0 && range_.above + higher + 1 == k_) shared_.range.low = key;
    }
    __syncthreads();
    range_ = {shared_.range.low, 0, 0, 1, k_ - 1};
  }

  Shared& shared_;
  List list_;
  Row row_;
  RowReader<PackedScores, kReaders> own_;
  uint32_t k_;
  Range range_;
};

}  // namespace fusebench::cuda
