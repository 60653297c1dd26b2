// The warpgroup of Hopper's scan that keeps the state, and writes y. A lane has two neighbouring channels, and its
// arrays alternate between them.
#pragma once

#include "cuda/kernels/hopper/ssm_scan_stage.cuh"

namespace fusebench::cuda::wgmma_scan {

__device__ inline int lane_channel() { return threadIdx.x % kWarpgroup / 4 * 2; }

/// A lane's tokens of a chunk.
using Tokens = float[2 * kLaneTokens];
/// A lane's states of a band.
using Band = float[kBand / 2];

/// Starts to copy a warp's 16 channels of the chunk from token `first`, or zeros where they do not exist.
__device__ inline void start_fetch(TokenRows& rows, const Tensor<const float, 4>& operand, const ScanArgs& args,
                                   const Job& job, uint32_t first) {
  const MmaLane lane;
  const int column = lane_channel() / 16 * 16 + 4 * lane.k;
  const uint32_t token = first + token_in(lane.row);
  auto from = cursor(operand, job.seq, token, job.head, job.first_channel + column);
  const uint32_t end = job.first_channel + column < args.head_dim ? args.n_tokens : 0;
#pragma unroll
  for (int row = 0; row < kChunk; row += 8)
    start_copy(&rows[row + lane.row][column], from.ahead(token_in(row)), token + token_in(row) < end);
}

__device__ inline void load_tokens(Tokens& tokens, const TokenRows& rows) {
#pragma unroll
  for (int i = 0; i < kLaneTokens; ++i) {
    const auto pair = load_pack<2>(&rows[lane_column(i)][lane_channel()]);
    tokens[2 * i] = pair[0], tokens[2 * i + 1] = pair[1];
  }
}

/// Calls `visit(first, address)` for each four states of a channel, which are first[0], [2], [4] and [6].
template <int Bands, class T, class Visit>
__device__ void for_each_pack(Band (&bands)[Bands], T* first_row, uint32_t row_stride, Visit visit) {
#pragma unroll
  for (int channel = 0; channel < 2; ++channel) {
    T* const row = first_row + uint64_t{row_stride} * channel + 4 * MmaLane().k;
#pragma unroll
    for (int i = 0; i < 4 * Bands; ++i) visit(&bands[i / 4][i % 4 * 8 + channel], row + 16 * i);
  }
}

/// Adds one band's part of Z·Cᵀ to `readout`, and takes the band to the chunk's end. `added` gets x times the gains of
/// the band's states, and of as many rows after them as it has room for. The state itself never passes through the
/// tensor cores' truncating adder.
template <class Shape, int Size>
__device__ void advance(Band& band, int index, const Stage<Shape>& stage, Tokens& x, Tokens& x_low,
                        float (&readout)[4 * kLaneTokens], float (&added)[Size]) {
  constexpr int kSteps = kChunk / kDepth;
  const auto gain = [&](const auto& panel, int step) { return panel.descriptor(index * kBand, step); };
  const auto C = [&](int step) { return stage.C[2 * index + step / kSteps].descriptor(0, step % kSteps); };
  // Tensor cores truncate at every addition, so the small terms come first.
  begin_products(x, x_low, band);
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    start_product(added, x_low + 4 * step, gain(stage.gain_high, step), step > 0);
    start_product(added, x + 4 * step, gain(stage.gain_low, step));
  }
#pragma unroll
  for (int step = 0; step < kSteps; ++step) start_product(added, x + 4 * step, gain(stage.gain_high, step));

  Band low;
#pragma unroll
  for (int i = 0; i < kBand / 2; ++i) low[i] = low_part(band[i]);
  begin_products(low);
#pragma unroll
  for (int step = 0; step < kBand / kDepth; ++step) start_product(readout, low + 4 * step, C(step), index + step > 0);
#pragma unroll
  for (int step = 0; step < kBand / kDepth; ++step) start_product(readout, band + 4 * step, C(step));
  const float decay = stage.state_weights[kChunk - 1];
  finish_products(added, readout);
#pragma unroll
  for (int i = 0; i < kBand / 2; ++i) band[i] = fmaf(band[i], decay, added[in_result(i)]);
}

/// A product multiplies later tokens by zero, which an infinite or NaN x survives. This keeps it from earlier tokens.
template <class Shape>
__device__ void mix_with_non_finite(Tokens& y, Stage<Shape>& stage) {
#pragma unroll
  for (float& value : y) value = 0;
#pragma unroll 1
  for (int source = 0; source < kChunk; ++source) {
    const auto x = load_pack<2>(&stage.x[column_of(source)][lane_channel()]);
#pragma unroll
    for (int i = 0; i < 2 * kLaneTokens; ++i) {
      const int row = Shape::kStates + lane_column(i / 2);
      const float gain = stage.gain_high(row, term_of(source)) + stage.gain_low(row, term_of(source));
      if (source <= lane_token(i / 2)) y[i] = fmaf(gain, x[i % 2], y[i]);
    }
  }
}

template <class Shape>
__device__ void run_consumer(const ScanArgs& args, const Job& job, Stage<Shape>* stages) {
  constexpr int kBands = Shape::kStates / kBand;
  const uint32_t channel = job.first_channel + lane_channel();
  const uint32_t first_state = job.slice * Shape::kStates;
  const bool exists = channel < args.head_dim;
  const bool gates = args.gated() && job.slice == 0;
  const float skip = gates ? args.D(job.head) : 0;
  auto out = cursor(args.y, job.seq, lane_token(0), job.head, channel);

  // A stage's x and z are this warpgroup's own, so it fetches them as many chunks ahead as there are stages.
  const auto fetch = [&](Stage<Shape>& stage, uint32_t chunk) {
    start_fetch(stage.x, args.x, args, job, chunk * kChunk);
    if (gates) start_fetch(stage.z, args.z, args, job, chunk * kChunk);
    asm volatile("cp.async.commit_group;" ::: "memory");
  };
#pragma unroll
  for (int chunk = 0; chunk < Shape::kStages; ++chunk) fetch(stages[chunk], chunk);

  Band bands[kBands] = {};
  if (exists) {
    for_each_pack(bands, args.state.at(args.first_slot(job.seq), job.head, channel, first_state), args.state.stride[2],
                  [](float* first, const float* address) {
                    const auto pack = load_pack<4>(address);
                    first[0] = pack[0], first[2] = pack[1], first[4] = pack[2], first[6] = pack[3];
                  });
  }

  for (uint32_t chunk = 0; chunk < job.n_chunks; ++chunk, out.advance(kChunk)) {
    Stage<Shape>& stage = stages[chunk % Shape::kStages];
    const uint32_t round = chunk / Shape::kStages;
    asm volatile("cp.async.wait_group %0;" ::"n"(Shape::kStages - 1) : "memory");
    stage.filled.await(round);
    Tokens x, x_low, y;
    load_tokens(x, stage.x);
#pragma unroll
    for (int i = 0; i < 2 * kLaneTokens; ++i) x_low[i] = low_part(x[i]);

    float readout[4 * kLaneTokens];
#pragma unroll
    for (int band = 0; band < kBands - 1; ++band) {
      Band added;
      advance(bands[band], band, stage, x, x_low, readout, added);
    }
    // The tokens' gains follow the last band's, so the same products give the chunk's own part of y.
    float added[kBand / 2 + 2 * kLaneTokens];
    advance(bands[kBands - 1], kBands - 1, stage, x, x_low, readout, added);
#pragma unroll
    for (int i = 0; i < 2 * kLaneTokens; ++i) y[i] = added[kBand / 2 + in_result(i)];
    if (!isfinite(y[0] + y[1])) mix_with_non_finite(y, stage);
    const auto* const state_weights = reinterpret_cast<const Pack<float, 4>*>(&stage.state_weights[lane_token(0)]);
    const Pack<float, 4> weights[2] = {state_weights[0], state_weights[1]};
#pragma unroll
    for (int i = 0; i < 2 * kLaneTokens; ++i)
      y[i] = fmaf(weights[i / 8][i / 2 % 4], readout[in_result(i)] + readout[16 + in_result(i)], y[i]);
    Tokens z;
    if (gates) load_tokens(z, stage.z);
    __syncwarp();
    stage.emptied.send();
    fetch(stage, chunk + Shape::kStages);

    if constexpr (Shape::kSlices > 1) {
      if (job.slice > 0) {
        stage.other_slice.send(y, round);
        continue;
      }
      stage.other_slice.add_received(y, round);
    }
    if (gates) {
#pragma unroll
      for (int i = 0; i < 2 * kLaneTokens; ++i) y[i] = gate_output(y[i], x[i], skip, z[i]);
    }
    const int tokens = exists ? args.n_tokens - chunk * kChunk - lane_token(0) : 0;
#pragma unroll
    for (int i = 0; i < kLaneTokens; ++i)
      if (i < tokens) __stwb(reinterpret_cast<float2*>(out.ahead(i)), {y[2 * i], y[2 * i + 1]});
  }
  finish_copies();
  if (!exists) return;
  for_each_pack(bands, args.state_out.at(0, job.seq, job.head, channel, first_state), args.state_out.stride[3],
                [](const float* first, float* address) {
                  store_pack(address, Pack<float, 4>{first[0], first[2], first[4], first[6]});
                });
}

}  // namespace fusebench::cuda::wgmma_scan
