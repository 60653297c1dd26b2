// The chunked scan's chunk warps, which do everything that does not need the state. ssm_scan_chunked.cu has the
// formulas.
#pragma once

#include "cuda/kernels/ssm_scan_chunked.cuh"

namespace fusebench::cuda::chunked {

template <class Shape>
__device__ Mixing find_mixing(const Desk<Shape>& desk) {
  ProductSum overlap[2];
#pragma unroll 2
  for (int n = 0; n < Shape::kStates; n += kBand) add_dot_products(overlap, load_band(desk.C, n), load_band(desk.B, n));

  // The future is selected away, not multiplied by zero: it may have overflowed.
  const auto block = [&](int source_half, int target_half) {
    const int source = lane_token(2 * source_half);
    const int target = 8 * target_half + MmaLane().row;
    const auto weight = load_pack<2>(&desk.W[target][source]);
    const float even = overlap[source_half][2 * target_half] * weight[0];
    const float odd = overlap[source_half][2 * target_half + 1] * weight[1];
    return split_rounded({source <= target ? even : 0, source < target ? odd : 0});
  };
  return {block(0, 0), block(0, 1), block(1, 1)};
}

/// An MMA multiplies later tokens by zero, which an infinite or NaN x survives. This keeps it from earlier tokens.
template <class Rows>
__device__ Patch mix_with_non_finite(const Mixing& mixing, const Rows& rows, int tile) {
  Patch x = load_patch(rows, tile);
#pragma unroll
  for (int i = 0; i < Patch::kSize; ++i) x[i] = isfinite(x[i]) ? x[i] : 0;
  Patch y = mix(mixing, x);
#pragma unroll 1
  for (int source = 0; source < kChunk; ++source) {
    const auto pair = load_pack<2>(&rows[source][lane_channel(tile)]);
#pragma unroll
    for (int i = 0; i < Patch::kSize; ++i) y[i] = source <= lane_token(i / 2) && !isfinite(pair[i % 2]) ? NAN : y[i];
  }
  return y;
}

/// Adds what the state before the chunk gives to y.
template <class Shape>
__device__ void add_readout(Patch& y, const Desk<Shape>& desk, int tile) {
#pragma unroll
  for (int slice = 0; slice < Shape::kSlices; ++slice) {
    const auto& halves = desk.readout[slice][tile];
    Patch readout = as_patch(halves[0][MmaLane().index], halves[1][MmaLane().index]);
#pragma unroll
    for (int i = 0; i < Patch::kSize; ++i) y[i] += desk.W[lane_token(i / 2)][kStart] * readout[i];
  }
}

/// Takes its turn's chunks from memory to y. It is through with B, C and x before the state warps answer, so the next
/// chunk's copies start as soon as they have, and arrive during the other chunk warps' turns.
template <class Shape>
__device__ void run_chunk_warp(const ScanArgs& args, const Job& job, Desk<Shape>& desk, int warp) {
  const uint32_t group = job.head / args.heads_per_group;
  const int channels = args.head_dim - job.first_channel;
  const float rate = args.A(job.head);
  const float bias = args.gated() ? args.dt_bias(job.head) : 0;
  const float skip = args.gated() ? args.D(job.head) : 0;
  const auto own_channels = [&](const auto& operand, uint32_t token) {
    return cursor(operand, job.seq, token, job.head, job.first_channel);
  };

  float dt = 0;
  const auto fetch = [&](uint32_t first) {
    if (first >= args.n_tokens) return;
    const int tokens = args.n_tokens - first;
    const int token = threadIdx.x % kChunk;
    dt = token < tokens ? args.dt(job.seq, first + token, job.head) : -INFINITY;  // a step of 0 changes nothing
    start_fetch<Shape::kStates>(desk.B, cursor(args.B, job.seq, first, group), tokens);
    start_fetch<Shape::kStates>(desk.C, cursor(args.C, job.seq, first, group), tokens);
    start_fetch<Shape::kChannels>(desk.x, own_channels(args.x, first), tokens, channels);
  };

  fetch(warp * kChunk);
  for (uint32_t chunk = warp; chunk < job.n_chunks; chunk += Shape::kChunkWarps) {
    const uint32_t first = chunk * kChunk;
    const int tokens = args.n_tokens - first;
    const float step = softplus(dt + bias);
    fill_weights(desk.W, step, __expf(step * rate));
    finish_copies();
    desk.filled.send();
    if (args.gated()) start_fetch<Shape::kChannels>(desk.z, own_channels(args.z, first), tokens, channels);

    const Mixing mixing = find_mixing(desk);
    Patch y[Shape::kTiles];
    float probe = 0;  // the late tokens' products take in all of x
#pragma unroll
    for (int tile = 0; tile < Shape::kTiles; ++tile) {
      y[tile] = mix(mixing, load_patch(desk.x, tile));
      probe += y[tile].tokens[3][0] + y[tile].tokens[3][1];
    }
    if (__any_sync(kAllLanes, !isfinite(probe))) {
#pragma unroll
      for (int tile = 0; tile < Shape::kTiles; ++tile) y[tile] = mix_with_non_finite(mixing, desk.x, tile);
    }
    if (args.gated()) {
#pragma unroll
      for (int tile = 0; tile < Shape::kTiles; ++tile) {
        Patch x = load_patch(desk.x, tile);
#pragma unroll
        for (int i = 0; i < Patch::kSize; ++i) y[tile][i] += skip * x[i];
      }
    }
    finish_copies();

    desk.answered.await(chunk / Shape::kChunkWarps);
    fetch(first + Shape::kChunkWarps * kChunk);
#pragma unroll
    for (int tile = 0; tile < Shape::kTiles; ++tile) add_readout(y[tile], desk, tile);
    if (args.gated()) {
#pragma unroll
      for (int tile = 0; tile < Shape::kTiles; ++tile) {
        Patch z = load_patch(desk.z, tile);
#pragma unroll
        for (int i = 0; i < Patch::kSize; ++i) y[tile][i] *= silu(z[i]);
      }
    }
    store_patches(own_channels(args.y, first), y, tokens, channels);
    __syncwarp();
  }
}

}  // namespace fusebench::cuda::chunked
