// The warpgroup of Hopper's scan that prepares each chunk. Four lanes share a token, and have a quarter of its states
// each.
#pragma once

#include "cuda/kernels/hopper/ssm_scan_stage.cuh"

namespace fusebench::cuda::wgmma_scan {

/// The lane's token, as a column or a row.
__device__ inline int own_column() { return threadIdx.x % kWarpgroup / 4; }

/// What is left of something at each of a lane's tokens, and at the chunk's end.
struct Weights {
  float at_token[kLaneTokens], at_end;
};

/// Fades `value` by the decays of the tokens after `source`.
__device__ inline Weights fade(float value, int source, const float (&decays)[kLaneTokens]) {
  Weights weights;
  float product = 1;
#pragma unroll
  for (int i = 0; i < kLaneTokens; ++i) weights.at_token[i] = product *= lane_token(i) > source ? decays[i] : 1;
  float before = value;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    if (k == MmaLane().k) before = value;
    value *= __shfl_sync(kAllLanes, product, k, 4);
  }
#pragma unroll
  for (float& weight : weights.at_token) weight *= before;
  weights.at_end = value;
  return weights;
}

/// A lane's share of its token's B or C.
template <class Shape>
using StateRow = Pack<float, 4>[Shape::kStates / 16];

template <class Shape>
__device__ void store_C(Stage<Shape>& stage, const StateRow<Shape>& C) {
  const int first_row = own_column() / 8 * 8;
#pragma unroll
  for (int i = 0; i < Shape::kStates / 16; ++i) {
    const Split<4> parts = split_rounded(C[i].values);
    store_rows(stage.C[i / 2], first_row, i % 2 * 16, parts.high);
    store_rows(stage.C[i / 2], kChunk + first_row, i % 2 * 16, parts.low);
  }
}

/// Stores the gain of the lane's token for its `index`th column from `first_row`.
template <class Shape>
__device__ void store_gain(Stage<Shape>& stage, int first_row, int index, float gain) {
  const Split<1> parts = split_rounded({gain});
  const int row = lane_column(index % 2);
  const int term = term_of(token_in(own_column()));
  // Eight rows on, the swizzle is the same, so all of a lane's stores are at fixed distances from two addresses.
  const int distance = (first_row + index / 2 * 8) * kChunk;
  (&stage.gain_high(row, term))[distance] = __uint_as_float(parts.high[0]);
  (&stage.gain_low(row, term))[distance] = __uint_as_float(parts.low[0]);
}

/// Fills the stages of its turn's chunks.
template <class Shape>
__device__ void run_producer(const ScanArgs& args, const Job& job, Stage<Shape>* stages, uint32_t first_chunk) {
  constexpr int kStride = Shape::kProducers * kChunk;
  constexpr int kPacks = Shape::kStates / 16;
  const MmaLane lane;
  const int source = token_in(own_column());
  const uint32_t group = job.head / args.heads_per_group;
  const uint32_t first_state = job.slice * Shape::kStates + 4 * lane.k;
  const float rate = args.A(job.head);
  const float bias = args.gated() ? args.dt_bias(job.head) : 0;

  auto next_dt = cursor(args.dt, job.seq, first_chunk * kChunk + lane.index, job.head);
  auto next_B = cursor(args.B, job.seq, first_chunk * kChunk + source, group, first_state);
  auto next_C = cursor(args.C, job.seq, first_chunk * kChunk + source, group, first_state);

  float dt;
  StateRow<Shape> B, C;
  const auto fetch = [&](uint32_t first) {
    dt = first + lane.index < args.n_tokens ? *next_dt.address : -INFINITY;  // a step of 0 changes nothing
#pragma unroll
    for (int i = 0; i < kPacks; ++i) C[i] = B[i] = {};
    if (first + source < args.n_tokens) {
#pragma unroll
      for (int i = 0; i < kPacks; ++i) C[i] = load_pack<4>(next_C.address + 16 * i);
#pragma unroll
      for (int i = 0; i < kPacks; ++i) B[i] = load_pack<4>(next_B.address + 16 * i);
    }
    next_dt.advance(kStride), next_B.advance(kStride), next_C.advance(kStride);
  };

  fetch(first_chunk * kChunk);
  for (uint32_t chunk = first_chunk; chunk < job.n_chunks; chunk += Shape::kProducers) {
    Stage<Shape>& stage = stages[chunk % Shape::kStages];
    const float step = softplus(dt + bias);
    const float decay = __expf(step * rate);
    float decays[kLaneTokens];
#pragma unroll
    for (int i = 0; i < kLaneTokens; ++i) decays[i] = __shfl_sync(kAllLanes, decay, lane_token(i));
    const Weights weights = fade(__shfl_sync(kAllLanes, step, source), source, decays);
    const Weights state_weights = fade(1, -1, decays);

    if (chunk >= Shape::kStages) stage.emptied.await(chunk / Shape::kStages - 1);
    if (own_column() == 0) {
#pragma unroll
      for (int i = 0; i < kLaneTokens; ++i) stage.state_weights[lane_token(i)] = state_weights.at_token[i];
    }
    store_C(stage, C);
    publish_panels();
    sync_warpgroup(first_chunk);

    // B·Cᵀ. A lane's two rows are its token's high and low parts, so it gets all four of their products.
    float overlap[4 * kLaneTokens];
    float parts[kPacks][8];
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
#pragma unroll
      for (int n = 0; n < 4; ++n) {
        parts[i][2 * n] = __uint_as_float(__float_as_uint(B[i][n]) & kTf32Bits);
        parts[i][2 * n + 1] = B[i][n] - parts[i][2 * n];
      }
      begin_products(parts[i]);
      start_product(overlap, parts[i], stage.C[i / 2].descriptor(0, i % 2 * 2), i > 0);
      start_product(overlap, parts[i] + 4, stage.C[i / 2].descriptor(0, i % 2 * 2 + 1));
#pragma unroll
      for (int n = 0; n < 4; ++n) store_gain(stage, 16 * i, n, B[i][n] * weights.at_end);
    }
    finish_products(overlap);

#pragma unroll
    for (int i = 0; i < kLaneTokens; ++i) {
      const auto product = [&](int c_part, int b_part) { return overlap[16 * c_part + in_result(2 * i + b_part)]; };
      const float sum = product(1, 1) + product(1, 0) + product(0, 1) + product(0, 0);
      // The future is selected away, not multiplied by zero: it may have overflowed.
      store_gain(stage, Shape::kStates, i, source <= lane_token(i) ? sum * weights.at_token[i] : 0);
    }
    publish_panels();
    stage.filled.send();
    // Any earlier, and the fence would wait for the loads.
    fetch(chunk * kChunk + kStride);
  }
}

}  // namespace fusebench::cuda::wgmma_scan
