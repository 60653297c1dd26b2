// The chunked delta net's chunk warps, which do everything that needs no state. delta_net_chunked.cu has the formulas.
#pragma once

#include <algorithm>

#include "cuda/kernels/chunk_products.cuh"
#include "cuda/kernels/delta_net.cuh"
#include "cuda/kernels/signal.cuh"

namespace fusebench::cuda::chunked {

/// A block's channels: a state warp for each tensor core, where a head has that many.
template <int Size>
constexpr int kDeltaTiles = std::min(Size / kTile, 4);

/// A chunk warp's shared memory. It fills all of it, and the state warps say when they are through with it.
template <int Size>
struct alignas(16) DeltaDesk {
  Rows<Size> k, q;
  Rows<kDeltaTiles<Size> * kTile> v;
  Weights solve, read;  // T and P
  float k_gain[kChunk], q_gain[kChunk], to_end[kChunk];
  float decay;
  Signal filled, used;
};

/// K·Kᵀ and Q·Kᵀ, with a sum for each half of the sources, and the norms' factors of the lane's two targets.
struct Overlaps {
  ProductSum keys[2], queries[2];
  float k_factor[2], q_factor[2];
};

template <int Size>
__device__ Overlaps find_overlaps(const DeltaNetArgs& args, const DeltaDesk<Size>& desk, int tokens) {
  Overlaps found;
  float k_squares[2] = {}, q_squares[2] = {};
#pragma unroll 2
  for (int first = 0; first < Size; first += kBand) {
    Band keys = load_band(desk.k, first), queries = load_band(desk.q, first);
    add_dot_products(found.keys, keys, keys);
    add_dot_products(found.queries, queries, keys);
    if (!args.is_block()) continue;
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      k_squares[i / 8] = fmaf(keys(i / 8, i % 8), keys(i / 8, i % 8), k_squares[i / 8]);
      q_squares[i / 8] = fmaf(queries(i / 8, i % 8), queries(i / 8, i % 8), q_squares[i / 8]);
    }
  }
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    // Without eps, the zeros past the last token would give 0·∞.
    const float padding = MmaLane().row + 8 * half < tokens ? 0 : 1;
    found.k_factor[half] = args.norm_factor(lane_sum<4>(k_squares[half]) + padding);
    found.q_factor[half] = args.norm_factor(lane_sum<4>(q_squares[half]) + padding) * args.out_scale;
  }
  return found;
}

/// From the decays, which `read` holds at first: the strictly lower matrix A in `solve`, then P, and the gains.
template <int Size>
__device__ void weigh_overlaps(DeltaDesk<Size>& desk, const Overlaps& overlaps, float strength) {
  const MmaLane lane;
  float source_factors[4];
#pragma unroll
  for (int i = 0; i < 4; ++i)
    source_factors[i] = __shfl_sync(kAllLanes, overlaps.k_factor[i / 2], lane_token(i) % 8 * 4);
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int target = lane.row + 8 * half;
    const float k_weight = __shfl_sync(kAllLanes, strength, target) * overlaps.k_factor[half];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int source = lane_token(i), place = 2 * half + i % 2;
      const float reach = desk.read[target][source] * source_factors[i];
      // The future is selected away, not multiplied by zero: it may have overflowed.
      desk.solve[target][source] = source < target ? overlaps.keys[i / 2][place] * reach * k_weight : 0;
      desk.read[target][source] =
          source <= target ? overlaps.queries[i / 2][place] * reach * overlaps.q_factor[half] : 0;
      if (target == kChunk - 1) desk.to_end[source] = reach;
    }
    if (lane.k > 0) continue;
    const float from_start = desk.read[target][kStart];
    desk.k_gain[target] = from_start * overlaps.k_factor[half];
    desk.q_gain[target] = from_start * overlaps.q_factor[half];
    if (target == kChunk - 1) desk.decay = from_start;
  }
}

/// Turns A into (I + A)⁻¹·diag(beta), by forward substitution. Lane s has token s's strength, and takes column s.
__device__ inline void invert(Weights& matrix, float strength) {
  const int source = threadIdx.x % kWarp;
  float column[kChunk];
#pragma unroll
  for (int target = 0; target < kChunk; ++target) {
    column[target] = target == source ? strength : 0;
#pragma unroll
    for (int first = 0; first < target; first += 4) {
      const Pack<float, 4> row = load_pack<4>(&matrix[target][first]);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (first + i < target) column[target] = fmaf(-row[i], column[first + i], column[target]);
      }
    }
  }
  __syncwarp();
  if (source >= kChunk) return;
#pragma unroll
  for (int target = 0; target < kChunk; ++target) matrix[target][source] = column[target];
}

/// Prepares its turn's chunks, each during the other chunk warps' turns.
template <int ChunkWarps, int Size>
__device__ void run_delta_chunk_warp(const DeltaNetArgs& args, const Job& job, DeltaDesk<Size>& desk, int warp) {
  const uint32_t key_head = args.key_head(job.head);
  const Gates gates(args, job.head);
  for (uint32_t chunk = warp; chunk < job.n_chunks; chunk += ChunkWarps) {
    const uint32_t first = chunk * kChunk;
    const int tokens = args.n_tokens - first, token = threadIdx.x % kChunk;
    const bool exists = token < tokens;
    const float g = exists ? args.g(job.seq, first + token, job.head) : 0;
    const float beta = exists ? args.beta(job.seq, first + token, job.head) : 0;
    if (chunk >= ChunkWarps) desk.used.await(chunk / ChunkWarps - 1);
    start_fetch<Size>(desk.k, cursor(args.k, job.seq, first, key_head), tokens);
    start_fetch<Size>(desk.q, cursor(args.q, job.seq, first, key_head), tokens);
    start_fetch<kDeltaTiles<Size> * kTile>(desk.v, cursor(args.v, job.seq, first, job.head, job.first_channel), tokens);

    const float strength = exists ? gates.strength(beta) : 0;
    fill_weights(desk.read, 1, exists ? gates.decay(g) : 1);
    finish_copies();
    weigh_overlaps(desk, find_overlaps(args, desk, tokens), strength);
    __syncwarp();
    invert(desk.solve, strength);
    desk.filled.send();
  }
}

}  // namespace fusebench::cuda::chunked
