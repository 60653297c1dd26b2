// The warpgroup of Hopper's scan that prepares each chunk. Four lanes share a token, and have a quarter of its states
// each.
#pragma once

#include "cuda/kernels/hopper/ssm_scan_stage.cuh"

namespace fusebench::cuda::wgmma_scan {

/// The lane's token, as a column or a row.
__device__ inline int own_column() { return threadIdx.x % kWarpgroup / 4; }

/// The value of the lane in that row that has this lane's k. The mask saves a register for each row's index.
__device__ inline float from_row(float value, int row) {
  constexpr int kKeepsK = 3 << 8 | 31;
  asm volatile("shfl.sync.idx.b32 %0, %0, %1, %2, %3;" : "+f"(value) : "r"(4 * row), "n"(kKeepsK), "n"(kAllLanes));
  return value;
}

/// What is left of something at each of a lane's tokens, and at the chunk's end.
struct Weights {
  float at_token[kLaneTokens], at_end;
};

/// Fades `value` by the decays of the tokens after `source`, which counts from the lane's first token.
__device__ inline Weights fade(float value, int source, const float (&decays)[kLaneTokens]) {
  Weights weights;
  float product = 1;
#pragma unroll
  for (int i = 0; i < kLaneTokens; ++i) weights.at_token[i] = product *= i > source ? decays[i] : 1;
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

template <int Packs>
__device__ void load_row(Pack<float, 4> (&row)[Packs], const float* first, bool exists) {
#pragma unroll
  for (int i = 0; i < Packs; ++i) row[i] = exists ? load_pack<4>(first + 16 * i) : Pack<float, 4>{};
}

/// Stores the states' gains while it works out B·Cᵀ. A lane's two rows are its token's high and low parts, so it gets
/// all four of their products.
template <class Shape>
__device__ void start_overlaps(float (&products)[4 * kLaneTokens], Stage<Shape>& stage, const StateRow<Shape>& B,
                               float weight) {
#pragma unroll
  for (int i = 0; i < Shape::kStates / 16; ++i) {
    float parts[8];
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      parts[2 * n] = __uint_as_float(__float_as_uint(B[i][n]) & kTf32Bits);
      parts[2 * n + 1] = B[i][n] - parts[2 * n];
    }
    begin_products(parts);
    start_product(products, parts, stage.C[i / 2].descriptor(0, i % 2 * 2), i > 0);
    start_product(products, parts + 4, stage.C[i / 2].descriptor(0, i % 2 * 2 + 1));
#pragma unroll
    for (int n = 0; n < 4; ++n) store_gain(stage, 16 * i, n, B[i][n] * weight);
  }
  commit_products();
}

template <class Shape>
__device__ void store_token_gains(Stage<Shape>& stage, const float (&products)[4 * kLaneTokens], const Weights& weights,
                                  int source) {
#pragma unroll
  for (int i = 0; i < kLaneTokens; ++i) {
    const auto product = [&](int c_part, int b_part) { return products[16 * c_part + in_result(2 * i + b_part)]; };
    const float overlap = product(1, 1) + product(1, 0) + product(0, 1) + product(0, 0);
    // The future is selected away, not multiplied by zero: it may have overflowed.
    store_gain(stage, Shape::kStates, i, source <= i ? overlap * weights.at_token[i] : 0);
  }
}

/// Fills the stages of its turn's chunks.
template <class Shape>
__device__ void run_producer(const ScanArgs& args, const Job& job, Shared<Shape>& shared, uint32_t first_chunk) {
  constexpr int kStride = Shape::kProducers * kChunk;
  const MmaLane lane;
  const int source = token_in(own_column());
  int source_in_lane = source - lane_token(0);
  asm("" : "+r"(source_in_lane));  // or each comparison with it gets a register
  const uint32_t group = job.head / args.heads_per_group;
  const uint32_t first_state = job.slice * Shape::kStates + 4 * lane.k;
  const float rate = args.A(job.head);
  const float bias = args.gated() ? args.dt_bias(job.head) : 0;

  auto next_dt = cursor(args.dt, job.seq, first_chunk * kChunk + lane_token(lane.row), job.head);
  auto next_B = cursor(args.B, job.seq, first_chunk * kChunk + source, group, first_state);
  auto next_C = cursor(args.C, job.seq, first_chunk * kChunk + source, group, first_state);
  const auto fetch_dt = [&](uint32_t chunk) {
    const float dt = chunk * kChunk + lane_token(lane.row) < args.n_tokens ? *next_dt.address : -INFINITY;
    next_dt.advance(kStride);
    return dt;  // past the end, it gives a step of 0, which changes nothing
  };
  const auto fetch = [&](StateRow<Shape>& row, Cursor<const float>& next, uint32_t chunk) {
    load_row(row, next.address, chunk * kChunk + source < args.n_tokens);
    next.advance(kStride);
  };

  const float first_dt = fetch_dt(first_chunk);
  StateRow<Shape> B, C;
  fetch(C, next_C, first_chunk), fetch(B, next_B, first_chunk);
  float dt = fetch_dt(first_chunk + Shape::kProducers), step = softplus(first_dt + bias);
  for (uint32_t chunk = first_chunk; chunk < job.n_chunks; chunk += Shape::kProducers) {
    const uint32_t slot = chunk % Shape::kStages, round = chunk / Shape::kStages, next = chunk + Shape::kProducers;
    const float decay = __expf(step * rate);
    float decays[kLaneTokens];
#pragma unroll
    for (int i = 0; i < kLaneTokens; ++i) decays[i] = from_row(decay, i);
    const Weights weights = fade(__shfl_sync(kAllLanes, step, term_of(source)), source_in_lane, decays);
    const Weights state_weights = fade(1, -1, decays);

    if (round > 0) shared.emptied[slot].await(round - 1);
    if (own_column() == 0) {
#pragma unroll
      for (int i = 0; i < kLaneTokens; ++i) shared.state_weights[slot][lane_token(i)] = state_weights.at_token[i];
    }
    store_C(shared.stages[slot], C);
    publish_shared();
    shared.C_stored[slot].send();
    // Not at the loop's start, where waiting for dt would mean waiting for the loads after it too.
    step = softplus(dt + bias);
    asm volatile("" : "+f"(step));
    fetch(C, next_C, next);
    shared.C_stored[slot].await(round);

    float products[4 * kLaneTokens];
    start_overlaps(products, shared.stages[slot], B, weights.at_end);
    fetch(B, next_B, next), dt = fetch_dt(next + Shape::kProducers);
    finish_products(products);
    store_token_gains(shared.stages[slot], products, weights, source_in_lane);
    shared.filled[slot].send();
  }
}

}  // namespace fusebench::cuda::wgmma_scan
