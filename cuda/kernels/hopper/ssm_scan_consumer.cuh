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

/// Copies a warp's 16 channels of a chunk in four parts, with zeros where they do not exist.
class Fetch {
 public:
  static constexpr int kParts = kChunk / 8;

  __device__ Fetch(TokenRows& rows, const Tensor<const float, 4>& operand, const ScanArgs& args, const Job& job,
                   uint32_t chunk) {
    const MmaLane lane;
    const int column = lane_channel() / 16 * 16 + 4 * lane.k;
    const uint32_t token = chunk * kChunk + token_in(lane.row);
    to_ = &rows[lane.row][column];
    from_ = cursor(operand, job.seq, token, job.head, job.first_channel + column);
    tokens_ = job.first_channel + column < args.head_dim ? args.n_tokens - token : 0;
  }

  __device__ void start(int part) const {
    start_copy(to_ + 8 * part * kRowPitch, from_.ahead(token_in(8 * part)), token_in(8 * part) < tokens_);
  }

  __device__ void start() const {
#pragma unroll
    for (int part = 0; part < kParts; ++part) start(part);
  }

 private:
  float* to_;
  Cursor<const float> from_;
  int tokens_;
};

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

// Loads and stores are slow behind a long queue of products, so they are dealt out between them. These two call
// `between(i)` there, for i from 0 to 7.

/// Starts x times the gains of a band's states, and of as many rows after them as `added` has room for.
template <class Shape, int Size, class Between>
__device__ void start_increments(float (&added)[Size], const Stage<Shape>& stage, int band, Tokens& x, Tokens& x_low,
                                 Between between) {
  constexpr int kSteps = kChunk / kDepth;
  const auto gain = [&](const auto& panel, int step) { return panel.descriptor(band * kBand, step); };
  // Tensor cores truncate at every addition, so the small terms come first.
  begin_products(x, x_low);
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    start_product(added, x_low + 4 * step, gain(stage.gain_high, step), step > 0);
    between(2 * step);
    start_product(added, x + 4 * step, gain(stage.gain_low, step));
    between(2 * step + 1);
  }
#pragma unroll
  for (int step = 0; step < kSteps; ++step) start_product(added, x + 4 * step, gain(stage.gain_high, step));
  commit_products();
}

/// Starts a band's part of Z·Cᵀ.
template <class Shape, class Between>
__device__ void start_readout(float (&readout)[4 * kLaneTokens], const Stage<Shape>& stage, int band, Band& states,
                              Between between) {
  const auto C = [&](int step) { return stage.C[2 * band + step / 4].descriptor(0, step % 4); };
  Band low;
  hold(states);
#pragma unroll
  for (int i = 0; i < kBand / 2; ++i) low[i] = low_part(states[i]);
  begin_products(low);
#pragma unroll
  for (int step = 0; step < kBand / kDepth; ++step) {
    start_product(readout, low + 4 * step, C(step), band + step > 0);
    between(step);
  }
#pragma unroll
  for (int step = 0; step < kBand / kDepth; ++step) start_product(readout, states + 4 * step, C(step));
  commit_products();
}

/// Takes a band to the chunk's end. The state itself never passes through the tensor cores' truncating adder.
template <int Size>
__device__ void advance(Band& band, float decay, const float (&added)[Size]) {
#pragma unroll
  for (int i = 0; i < kBand / 2; ++i) band[i] = fmaf(band[i], decay, added[in_result(i)]);
}

/// A product multiplies later tokens by zero, which an infinite or NaN x survives. This sum leaves them out.
template <class Shape>
__device__ void add_own_part(Tokens& y, Stage<Shape>& stage, const TokenRows& x_rows) {
  Tokens sums;
#pragma unroll 1
  for (int i = 0; i < 2 * kLaneTokens; ++i) {
    const int row = Shape::kStates + lane_column(i / 2);
    sums[i] = 0;
#pragma unroll 1
    for (int source = 0; source <= lane_token(i / 2); ++source) {
      const float gain = stage.gain_high(row, term_of(source)) + stage.gain_low(row, term_of(source));
      sums[i] = fmaf(gain, x_rows[column_of(source)][lane_channel() + i % 2], sums[i]);
    }
  }
#pragma unroll
  for (int i = 0; i < 2 * kLaneTokens; ++i) y[i] += sums[i];
}

/// It stores the last chunk's y, and reads the next one's x, while the tensor cores work on this one.
template <class Shape>
class Consumer {
 public:
  __device__ Consumer(const ScanArgs& args, const Job& job, Shared<Shape>& shared)
      : args_(args),
        job_(job),
        shared_(shared),
        channel_(job.first_channel + lane_channel()),
        skip_(gates() ? args.D(job.head) : 0),
        out_(cursor(args.y, job.seq, lane_token(0), job.head, channel_)) {}

  __device__ void run() {
#pragma unroll
    for (int chunk = 0; chunk < 2; ++chunk) fetch_of_x(chunk).start(), complete_fetch(chunk);
    load_states();
    load_x(0);
    for (uint32_t chunk = 0; chunk < job_.n_chunks; ++chunk) {
      if (chunk + 1 == job_.n_chunks) release_next_kernel();
      scan(chunk);
    }
    pass_on_y(job_.n_chunks - 1);
    const int tokens = complete_y(job_.n_chunks - 1);
#pragma unroll
    for (int i = 0; i < kLaneTokens; ++i) store_y(i, tokens);
    finish_copies();
    store_states();
  }

 private:
  static constexpr int kBands = Shape::kStates / kBand, kLast = kBands - 1;

  __device__ bool exists() const { return channel_ < args_.head_dim; }
  __device__ bool gates() const { return args_.gated() && job_.slice == 0; }
  __device__ uint32_t first_state() const { return job_.slice * Shape::kStates; }

  __device__ void load_states() {
    if (!exists()) return;
    for_each_pack(bands_, args_.state.at(args_.first_slot(job_.seq), job_.head, channel_, first_state()),
                  args_.state.stride[2], [](float* first, const float* address) {
                    const auto pack = load_pack<4>(address);
                    first[0] = pack[0], first[2] = pack[1], first[4] = pack[2], first[6] = pack[3];
                  });
  }

  __device__ void store_states() {
    if (!exists()) return;
    for_each_pack(bands_, args_.state_out.at(0, job_.seq, job_.head, channel_, first_state()),
                  args_.state_out.stride[3], [](const float* first, float* address) {
                    store_pack(address, Pack<float, 4>{first[0], first[2], first[4], first[6]});
                  });
  }

  __device__ Fetch fetch_of_x(uint32_t chunk) const {
    return {shared_.x[chunk % kFetchedChunks], args_.x, args_, job_, chunk};
  }

  __device__ void complete_fetch(uint32_t chunk) const {
    if (gates()) Fetch(shared_.z[chunk % kFetchedChunks], args_.z, args_, job_, chunk).start();
    asm volatile("cp.async.commit_group;" ::: "memory");
  }

  /// The chunk after this one must be the last that was fetched.
  __device__ void load_x(uint32_t chunk) {
    asm volatile("cp.async.wait_group 1;" ::: "memory");
    __syncwarp();
    load_tokens(x_, shared_.x[chunk % kFetchedChunks]);
#pragma unroll
    for (int i = 0; i < 2 * kLaneTokens; ++i) x_low_[i] = low_part(x_[i]);
    hold(x_low_);
  }

  __device__ void scan(uint32_t chunk) {
    const uint32_t slot = chunk % Shape::kStages;
    Stage<Shape>& stage = shared_.stages[slot];
    const float* const state_weights = shared_.state_weights[slot];
    if (chunk > 0) pass_on_y(chunk - 1);
    shared_.filled[slot].await(chunk / Shape::kStages);
    publish_shared();  // for the producer, where a fence would wait for the loads of its next chunk
    const float decay = state_weights[kChunk - 1];

    float readout[4 * kLaneTokens];
#pragma unroll
    for (int band = 0; band < kLast; ++band) {
      Band added;
      start_increments(added, stage, band, x_, x_low_, [](int) {});
      start_readout(readout, stage, band, bands_[band], [](int) {});
      finish_products(added, readout, bands_[band]);
      advance(bands_[band], decay, added);
    }

    // The tokens' gains follow the last band's, so the same products give the chunk's own part of y.
    float added[kBand / 2 + 2 * kLaneTokens];
    const float* const own_part = added + kBand / 2;
    const int tokens = chunk > 0 ? complete_y(chunk - 1) : 0;
    __syncwarp();
    start_increments(added, stage, kLast, x_, x_low_, [&](int i) { store_y(i, tokens); });
    if (chunk > 0) out_.advance(kChunk);
    const Fetch fetch = fetch_of_x(chunk + 2);
    start_readout(readout, stage, kLast, bands_[kLast], [&](int i) {
      if (i % 2 == 1) fetch.start(i / 2);
    });
    complete_fetch(chunk + 2);
    finish_products<1>(added);
    load_x(chunk + 1);
    finish_products(readout, bands_[kLast]);

    const Pack<float, 4> weights[2] = {load_pack<4>(state_weights + lane_token(0)),
                                       load_pack<4>(state_weights + lane_token(4))};
    advance(bands_[kLast], decay, added);
#pragma unroll
    for (int i = 0; i < 2 * kLaneTokens; ++i)
      y_[i] = weights[i / 8][i / 2 % 4] * (readout[in_result(i)] + readout[16 + in_result(i)]);
    if (isfinite(own_part[in_result(0)] + own_part[in_result(1)])) {
#pragma unroll
      for (int i = 0; i < 2 * kLaneTokens; ++i) y_[i] += own_part[in_result(i)];
    } else {
      add_own_part(y_, stage, shared_.x[chunk % kFetchedChunks]);
    }
    shared_.emptied[slot].send();
  }

  __device__ void pass_on_y(uint32_t chunk) {
    if (Shape::kSlices > 1 && job_.slice > 0) shared_.other_slice.send(y_, chunk);
  }

  /// Adds the other slice's part and the gate. Returns how many of the lane's tokens are to be stored.
  __device__ int complete_y(uint32_t chunk) {
    if constexpr (Shape::kSlices > 1) {
      if (job_.slice > 0) return 0;
      shared_.other_slice.add_received(y_, chunk);
    }
    if (gates()) {
#pragma unroll
      for (int i = 0; i < kLaneTokens; ++i) {
        const auto x = load_pack<2>(&shared_.x[chunk % kFetchedChunks][lane_column(i)][lane_channel()]);
        const auto z = load_pack<2>(&shared_.z[chunk % kFetchedChunks][lane_column(i)][lane_channel()]);
#pragma unroll
        for (int j = 0; j < 2; ++j) y_[2 * i + j] = gate_output(y_[2 * i + j], x[j], skip_, z[j]);
      }
    }
    return exists() ? args_.n_tokens - chunk * kChunk - lane_token(0) : 0;
  }

  /// Predicated by hand, since a branch would part the products around it.
  __device__ void store_y(int token, int tokens) const {
    asm volatile("{ .reg .pred p; setp.lt.s32 p, %3, %4; @p st.global.v2.f32 [%0], {%1,%2}; }" ::"l"(out_.ahead(token)),
                 "f"(y_[2 * token]), "f"(y_[2 * token + 1]), "r"(token), "r"(tokens)
                 : "memory");
  }

  const ScanArgs& args_;
  const Job& job_;
  Shared<Shape>& shared_;
  uint32_t channel_;
  float skip_;
  Cursor<float> out_;
  Band bands_[kBands] = {};
  Tokens x_, x_low_, y_ = {};
};

}  // namespace fusebench::cuda::wgmma_scan
