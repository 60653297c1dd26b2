// The gated post of one pack of columns, shared by the kernels with and without the norm.
#pragma once

#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {

/// The stream count that models use, and that the tuned kernels unroll.
constexpr int kModelStreams = 4;

struct PostArgs {
  Tensor<const float, 2> x;
  Tensor<const float, 3> residual;
  Tensor<const float, 2> gate;
  Tensor<const float, 3> comb;
  Tensor<float, 3> out;
  uint32_t n_streams;
  uint32_t n_embd;
  bool gated;  // otherwise `gate` already holds the weights
  float scale_in;
  float scale_out;

  __device__ float weight(float gate_value) const {
    return gated ? scale_out * sigmoid(scale_in * gate_value) : gate_value;
  }
};

inline PostArgs post_args(const Plan& plan, const Step& step) {
  return {.x = bound(plan, step, "x"),
          .residual = bound(plan, step, "residual"),
          .gate = bound(plan, step, "gate"),
          .comb = bound(plan, step, "comb"),
          .out = bound(plan, step, "out"),
          .n_streams = static_cast<uint32_t>(step["out"].shape[1]),
          .n_embd = static_cast<uint32_t>(step["out"].shape[2]),
          .gated = step.scalars.has("scale_in"),
          .scale_in = step.scalars.real("scale_in", 1),
          .scale_out = step.scalars.real("scale_out", 1)};
}

template <int Width>
__device__ void add_scaled(Pack<float, Width>& sum, const Pack<float, Width>& term, float factor) {
#pragma unroll
  for (int i = 0; i < Width; ++i) sum[i] = fmaf(term[i], factor, sum[i]);
}

/// One stream, for any stream count. With a width of 1, also for any strides.
template <int Width>
__device__ Pack<float, Width> post_any_stream(const PostArgs& args, uint32_t token, uint32_t stream, uint32_t column) {
  const auto x = load_pack<Width>(args.x.at(token, column));
  const float gate = args.gate(token, stream);
  Pack<float, Width> sum{};
  if (args.comb.data) {
    for (uint32_t source = 0; source < args.n_streams; ++source) {
      add_scaled(sum, load_pack<Width>(args.residual.at(token, source, column)), args.comb(token, source, stream));
    }
  } else {
    sum = load_pack<Width>(args.residual.at(token, stream, column));
  }
  add_scaled(sum, x, args.weight(gate));
  return sum;
}

/// The operands as seen from that token, stream and column.
template <bool Comb>
__device__ PostArgs seen_from(PostArgs args, uint32_t token, uint32_t stream, uint32_t column) {
  args.x.data = args.x.at(token) + column;
  args.residual.data = args.residual.at(token, Comb ? 0 : stream) + column;
  args.gate.data = args.gate.at(token, stream);
  args.comb.data = Comb ? args.comb.at(token, 0, stream) : nullptr;
  args.out.data = args.out.at(token, stream) + column;
  return args;
}

__device__ inline void settle_operands(const PostArgs& own) {
  settle_addresses(own.x.data, own.residual.data, own.gate.data, own.comb.data, own.out.data);
}

/// `Count` of a model's four streams, from the one that `own` starts at. Every load is issued before any is used.
template <int Count, bool Comb, bool DropResidual = false>
__device__ void post_model_streams(const PostArgs& own, Pack<float, 4> (&out)[Count]) {
  constexpr int kSources = Comb ? kModelStreams : Count;
  const auto x = load_pack<4>(own.x.data);
  Pack<float, 4> residual[kSources];
  float gate[Count];
#pragma unroll
  for (int s = 0; s < kSources; ++s) {
    const float* source = own.residual.at(0, s);
    residual[s] = DropResidual ? load_last_use(source) : load_pack<4>(source);
  }
#pragma unroll
  for (int d = 0; d < Count; ++d) gate[d] = own.gate(0, d);

#pragma unroll
  for (int d = 0; d < Count; ++d) {
    if constexpr (Comb) {
      out[d] = {};
#pragma unroll
      for (int s = 0; s < kSources; ++s) add_scaled(out[d], residual[s], own.comb(0, s, d));
    } else {
      out[d] = residual[d];
    }
    add_scaled(out[d], x, own.weight(gate[d]));
  }
}

}  // namespace fusebench::cuda
