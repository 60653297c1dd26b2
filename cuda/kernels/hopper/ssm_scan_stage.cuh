// What the warpgroups of Hopper's scan share. ssm_scan_wgmma.cu has the algorithm.
#pragma once

#include "cuda/kernels/hopper/mailbox.cuh"
#include "cuda/kernels/signal.cuh"
#include "cuda/kernels/ssm_scan.cuh"

namespace fusebench::cuda::wgmma_scan {

/// The high and low parts of 32 tokens fill a product's 64 rows, and a chunk's tokens fill a panel's terms.
constexpr int kChunk = 32;
/// A product's rows.
constexpr int kChannels = 64;
/// The states that are advanced at a time. More would not leave registers for their low parts and their increments.
constexpr int kBand = 64;
constexpr int kLaneTokens = kChunk / 4;
/// The chunks of x and z in shared memory: one for the output, one for the products, and one on its way.
constexpr int kFetchedChunks = 3;

/// A block takes `States` states. With two slices, the blocks of a cluster each take that many, and add up their y.
template <int States, int Slices>
struct Shape {
  static constexpr int kStates = States;
  static constexpr int kSlices = Slices;
  /// With one band, a chunk takes longer to prepare than to use. With two, there is no room for more.
  static constexpr int kProducers = States == kBand ? 2 : 1;
  static constexpr int kStages = 2 * kProducers;
  static constexpr int kThreads = (kProducers + 1) * kWarpgroup;
};

/// What a block works on.
struct Job {
  uint32_t seq, head, first_channel, slice, n_chunks;
};

/// A product may take its columns and its terms in any order. In these, lane k of each four has tokens 8k to 8k + 7,
/// whose decays it can multiply up alone, and states 4k to 4k + 3 of each 16, which it can move in one access.
/// This is the column of a result that is such a lane's `index`th.
__device__ inline int lane_column(int index, int k = MmaLane().k) { return index / 2 * 8 + 2 * k + index % 2; }
__device__ inline int column_of(int token) { return lane_column(token % kLaneTokens, token / kLaneTokens); }
__device__ inline int term_of(int token) { return token % kLaneTokens * 4 + token / kLaneTokens; }
__device__ inline int token_in(int column) { return column % 8 / 2 * kLaneTokens + column / 8 * 2 + column % 2; }
__device__ inline int lane_token(int index) { return MmaLane().k * kLaneTokens + index; }

/// The padding spreads a warp's reads over all the banks.
constexpr int kRowPitch = kChannels + 4;
using TokenRows = float[kChunk][kRowPitch];

/// One chunk, ready to be multiplied. Tokens' rows are in the order of column_of.
template <class Shape>
struct Stage {
  /// By states: the tokens' high parts, then their low ones.
  Panel<2 * kChunk> C[Shape::kStates / 32];
  /// By source tokens, what a unit of x adds: to each state at the chunk's end, then to each token's y.
  Panel<Shape::kStates + kChunk> gain_high, gain_low;
};

template <class Shape>
struct Shared {
  Stage<Shape> stages[Shape::kStages];
  /// Each stage's W[t, start], in the tokens' own order.
  float state_weights[Shape::kStages][kChunk];
  Signal C_stored[Shape::kStages], filled[Shape::kStages], emptied[Shape::kStages];
  Mailbox<2 * kLaneTokens> other_slice;
  TokenRows x[kFetchedChunks];
  /// Last, so that a scan without a gate can leave this room to the L1 cache.
  TokenRows z[kFetchedChunks];
};

}  // namespace fusebench::cuda::wgmma_scan
