// How a warp holds a chunk of 16 tokens, and a state of 16 channels, for the chunked kernels' products.
#pragma once

#include "cuda/kernels/recurrence.cuh"
#include "cuda/kernels/tf32.cuh"

namespace fusebench::cuda::chunked {

/// Work inside a chunk grows with its square, and 16 tokens is the least that fills an MMA.
constexpr int kChunk = 16;
/// The channels of one MMA.
constexpr int kTile = 16;
/// The states that a lane's two 16-byte loads cover.
constexpr int kBand = 32;
/// One for each of an SM's tensor cores, so that all four carry the same load. Each needs shared memory for a chunk,
/// and a card with less of it gets fewer.
constexpr int kMostChunkWarps = 4;

inline std::string chunked_path(int channels, int chunk_warps) {
  return "chunks on tensor cores, " + std::to_string(channels) + " channels a block, " + std::to_string(chunk_warps) +
         " chunk warps";
}

/// What a block works on.
struct Job {
  uint32_t seq, head, first_channel, n_chunks;
};

/// A row a token. The 16 bytes of padding spread every access to it over all the banks.
template <int Width>
using Rows = float[kChunk][Width + 4];

/// W[t][s] is token s's step times the decays of tokens s+1 to t. W[t][kStart] is the decay of tokens 0 to t.
using Weights = float[kChunk][kChunk + 8];
constexpr int kStart = kChunk;

/// A lane's share of 16 rows × 32 states: two rows, states 8k to 8k + 7. A product may take its rows and its inner
/// index in any order. This one lets every access be 16 bytes, and makes the update's result the readout's operand.
struct Band {
  Pack<float, 4> values[2][2];

  __device__ float& operator()(int row, int n) { return values[row][n / 4][n % 4]; }
};

/// One band of a chunk's rows. The lane's rows are tokens `row` and `row` + 8.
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

/// In products over tokens, and in the output, a lane has four tokens of the chunk, and two neighbouring channels of a
/// tile.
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

/// Starts to copy a chunk of one operand, eight lanes to a token. What lies past `tokens` or `columns` becomes zeros.
template <int Width>
__device__ void start_fetch(Rows<Width>& rows, Cursor<const float> from, int tokens, int columns = Width) {
  const int first_row = threadIdx.x % kWarp / 8;
  const int first_column = threadIdx.x % 8 * 4;
  from.address += first_column;
  from.advance(first_row);
#pragma unroll
  for (int row = 0; row < kChunk; row += 4, from.advance(4)) {
#pragma unroll
    for (int column = 0; column < Width; column += 32) {
      const bool exists = first_row + row < tokens && first_column + column < columns;
      start_copy(&rows[first_row + row][first_column + column], from.address + column, exists);
    }
  }
}

/// Lane s brings token s's step and decay, and walks column s of W down the tokens. Lane 16 does so for the state.
__device__ inline void fill_weights(Weights& W, float step, float own_decay) {
  const int source = threadIdx.x % kWarp;
  const int decays_after = source < kChunk ? source : -1;
  float weight = source < kChunk ? step : 1.0F;
#pragma unroll
  for (int token = 0; token < kChunk; ++token) {
    const float decay = __shfl_sync(kAllLanes, own_decay, token);
    if (token > decays_after) weight *= decay;
    if (source <= kStart) W[token][source] = weight;
  }
}

template <int Tiles>
__device__ void store_patches(Cursor<float> to, const Patch (&patches)[Tiles], int tokens, int channels) {
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    float* const row = to.ahead(lane_token(i)) + lane_channel(0);
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile) {
      // The intrinsic keeps this one access: nvcc breaks some plain stores of a pair into two.
      const float2 pair = {patches[tile].tokens[i][0], patches[tile].tokens[i][1]};
      if (lane_token(i) < tokens && lane_channel(tile) < channels)
        __stwb(reinterpret_cast<float2*>(row + tile * kTile), pair);
    }
  }
}

}  // namespace fusebench::cuda::chunked
