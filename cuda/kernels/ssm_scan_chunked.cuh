// The chunked scan's shapes, and what its two kinds of warp share. ssm_scan_chunked.cu has the algorithm.
#pragma once

#include "cuda/kernels/chunk_products.cuh"
#include "cuda/kernels/signal.cuh"
#include "cuda/kernels/ssm_scan.cuh"

namespace fusebench::cuda::chunked {

/// A block takes `Tiles` tiles of channels. A state warp takes `WarpStates` states of one tile, half as many registers
/// a lane. A second block on the SM hides the first one's start and end, where registers and shared memory allow it.
template <int States, int Tiles, int WarpStates, int BlocksPerSm, int ChunkWarps = kMostChunkWarps>
struct Shape {
  static constexpr int kStates = States;
  static constexpr int kTiles = Tiles;
  static constexpr int kWarpStates = WarpStates;
  static constexpr int kBlocksPerSm = BlocksPerSm;
  static constexpr int kChunkWarps = ChunkWarps;

  static constexpr int kChannels = Tiles * kTile;
  static constexpr int kSlices = States / WarpStates;
  static constexpr int kStateWarps = Tiles * kSlices;
  static constexpr int kThreads = (kStateWarps + kChunkWarps) * kWarp;
};

/// A chunk warp's shared memory. It fills the inputs and W, and the state warps answer with `readout`.
template <class Shape>
struct alignas(16) Desk {
  Rows<Shape::kStates> B, C;
  Rows<Shape::kChannels> x, z;
  Weights W;
  Accumulator readout[Shape::kSlices][Shape::kTiles][2][kWarp];  // Z·Cᵀ for each half of the chunk, as lanes hold it
  Signal filled, answered;
};

}  // namespace fusebench::cuda::chunked
