// The chunked scan's shapes, and what its two kinds of warp share. ssm_scan_chunked.cu has the algorithm.
#pragma once

#include "cuda/kernels/signal.cuh"
#include "cuda/kernels/ssm_scan.cuh"
#include "cuda/kernels/ssm_scan_tf32.cuh"

namespace fusebench::cuda::chunked {

/// Work inside a chunk grows with its square, and 16 tokens is the least that fills an MMA.
constexpr int kChunk = 16;
/// The channels of one MMA.
constexpr int kTile = 16;
/// The states that a lane's two 16-byte loads cover.
constexpr int kBand = 32;
/// One for each of an SM's tensor cores, so that all four carry the same load.
constexpr int kChunkWarps = 4;

/// A block takes `Tiles` tiles of channels. A state warp takes `WarpStates` states of one tile, half as many registers
/// a lane. A second block on the SM hides the first one's start and end, where registers and shared memory allow it.
template <int States, int Tiles, int WarpStates, int BlocksPerSm>
struct Shape {
  static constexpr int kStates = States;
  static constexpr int kTiles = Tiles;
  static constexpr int kWarpStates = WarpStates;
  static constexpr int kBlocksPerSm = BlocksPerSm;

  static constexpr int kChannels = Tiles * kTile;
  static constexpr int kSlices = States / WarpStates;
  static constexpr int kStateWarps = Tiles * kSlices;
  static constexpr int kThreads = (kStateWarps + kChunkWarps) * kWarp;
};

/// What a block works on.
struct Job {
  uint32_t seq, head, first_channel, n_chunks;
};

/// A row a token. The 16 bytes of padding spread every access to it over all the banks.
template <int Width>
using Rows = float[kChunk][Width + 4];

/// W[t][s] is Δ[s] times the decays of tokens s+1 to t. W[t][kStart] is the decay of tokens 0 to t.
using Weights = float[kChunk][kChunk + 8];
constexpr int kStart = kChunk;

/// A chunk warp's shared memory. It fills the inputs and W, and the state warps answer with `readout`.
template <class Shape>
struct alignas(16) Desk {
  Rows<Shape::kStates> B, C;
  Rows<Shape::kChannels> x, z;
  Weights W;
  Accumulator readout[Shape::kSlices][Shape::kTiles][2][kWarp];  // Z·Cᵀ for each half of the chunk, as lanes hold it
  Signal filled, answered;
};

/// A lane's share of 16 rows × 32 states: two rows, states 8k to 8k + 7. A product may take its rows and its inner
/// index in any order. This one lets every access be 16 bytes, and makes the update's result the readout's operand.
struct Band {
  Pack<float, 4> values[2][2];

  __device__ float& operator()(int row, int n) { return values[row][n / 4][n % 4]; }
};

/// One band of a chunk's B or C. The lane's rows are tokens `row` and `row` + 8.
template <class Rows>
__device__ Band load_band(const Rows& rows, int first_state) {
  const MmaLane lane;
  Band band;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    band.values[i / 2][i % 2] = load_pack<4>(&rows[lane.row + 8 * (i / 2)][first_state + 8 * lane.k + 4 * (i % 2)]);
  }
  return band;
}

/// Adds left·tokensᵀ, with a sum for each half of the tokens.
__device__ inline void add_dot_products(ProductSum (&sums)[2], Band left, Band tokens) {
#pragma unroll
  for (int n = 0; n < 8; n += 2) {
    const Split<4> rows = split_rounded({left(0, n), left(1, n), left(0, n + 1), left(1, n + 1)});
#pragma unroll
    for (int half = 0; half < 2; ++half) sums[half].add(rows, split_truncated({tokens(half, n), tokens(half, n + 1)}));
  }
}

/// In products over tokens, and in y, a lane has four tokens of the chunk, and two neighbouring channels of a tile.
__device__ inline int lane_token(int index) { return 2 * MmaLane().k + 8 * (index / 2) + index % 2; }
__device__ inline int lane_channel(int tile) { return tile * kTile + 2 * MmaLane().row; }

/// Those eight values, token by token.
struct Patch {
  static constexpr int kSize = 8;
  Pack<float, 2> tokens[4];

  __device__ float& operator[](int index) { return tokens[index / 2][index % 2]; }
};

template <class Rows>
__device__ Patch load_patch(const Rows& rows, int tile) {
  Patch patch;
#pragma unroll
  for (int i = 0; i < 4; ++i) patch.tokens[i] = load_pack<2>(&rows[lane_token(i)][lane_channel(tile)]);
  return patch;
}

/// Half of a chunk's tokens as a left operand, channels by tokens.
__device__ inline Split<4> split_half(Patch patch, int half) {
  return split_truncated({patch[4 * half], patch[4 * half + 1], patch[4 * half + 2], patch[4 * half + 3]});
}

}  // namespace fusebench::cuda::chunked
