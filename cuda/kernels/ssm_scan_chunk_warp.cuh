// The chunked scan's chunk warps, which do everything that does not need the state. ssm_scan_chunked.cu has the
// formulas.
#pragma once

#include "cuda/kernels/ssm_scan_chunked.cuh"

namespace fusebench::cuda::chunked {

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

/// Lane s brings token s's step, and walks column s of W down the tokens. Lane 16 does so for the incoming state.
__device__ inline void fill_weights(Weights& W, float step, float rate) {
  const int source = threadIdx.x % kWarp;
  const float own_decay = __expf(step * rate);
  const int decays_after = source < kChunk ? source : -1;
  float weight = source < kChunk ? step : 1.0F;
#pragma unroll
  for (int token = 0; token < kChunk; ++token) {
    const float decay = __shfl_sync(kAllLanes, own_decay, token);
    if (token > decays_after) weight *= decay;
    if (source <= kStart) W[token][source] = weight;
  }
}

/// W ∘ C·Bᵀ: how much of each source token's x reaches each target token's y. Its fourth 8×8 block is all future.
struct Mixing {
  Split<2> early_to_early, early_to_late, late_to_late;
};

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

/// The results of two MMAs, channels by tokens, for the halves of a chunk.
__device__ inline Patch as_patch(Accumulator early, Accumulator late) {
  return {{{early[0], early[2]}, {early[1], early[3]}, {late[0], late[2]}, {late[1], late[3]}}};
}

/// What the chunk's own tokens give to y.
__device__ inline Patch mix(const Mixing& mixing, Patch x) {
  const Split<4> early = split_half(x, 0);
  const Split<4> late = split_half(x, 1);
  Accumulator sums[2] = {};
  add_corrections(sums[0], early, mixing.early_to_early);
  add_corrections(sums[1], early, mixing.early_to_late);
  add_corrections(sums[1], late, mixing.late_to_late);
  add_leading(sums[0], early, mixing.early_to_early);
  add_leading(sums[1], early, mixing.early_to_late);
  add_leading(sums[1], late, mixing.late_to_late);
  return as_patch(sums[0], sums[1]);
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

/// Takes every fourth chunk from memory to y. It is through with B, C and x before the state warps answer, so the next
/// chunk's copies start as soon as they have, and take the time of three chunks to arrive.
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
  for (uint32_t chunk = warp; chunk < job.n_chunks; chunk += kChunkWarps) {
    const uint32_t first = chunk * kChunk;
    const int tokens = args.n_tokens - first;
    fill_weights(desk.W, softplus(dt + bias), rate);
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

    desk.answered.await(chunk / kChunkWarps);
    fetch(first + kChunkWarps * kChunk);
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
