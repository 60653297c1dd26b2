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

/// `Count` of a model's four streams, from `first` on. Every load is issued before any is used.
template <int Count, bool Comb, bool DropResidual = false>
__device__ void post_model_streams(const PostArgs& args, uint32_t token, uint32_t first, uint32_t column,
                                   Pack<float, 4> (&out)[Count]) {
  constexpr int kSources = Comb ? kModelStreams : Count;
  const auto x = load_pack<4>(args.x.at(token) + column);
  Pack<float, 4> residual[kSources];
  float gate[Count];
#pragma unroll
  for (int s = 0; s < kSources; ++s) {
    const float* source = args.residual.at(token, Comb ? s : first + s) + column;
    residual[s] = DropResidual ? load_last_use(source) : load_pack<4>(source);
  }
#pragma unroll
  for (int d = 0; d < Count; ++d) gate[d] = args.gate(token, first + d);

#pragma unroll
  for (int d = 0; d < Count; ++d) {
    if constexpr (Comb) {
      out[d] = {};
#pragma unroll
      for (int s = 0; s < kSources; ++s) add_scaled(out[d], residual[s], args.comb(token, s, first + d));
    } else {
      out[d] = residual[d];
    }
    add_scaled(out[d], x, args.weight(gate[d]));
  }
}

}  // namespace fusebench::cuda
