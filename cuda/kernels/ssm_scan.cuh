// What the scan's kernels share: their operands, and the element-wise work before and after the recurrence.
#pragma once

#include "cases/ops/scan_step.hpp"
#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {

struct ScanArgs {
  Tensor<const float, 4> state, x, B, C, z;
  Tensor<const float, 3> dt;
  Tensor<const float, 2> A;
  Tensor<const float, 1> dt_bias, D;
  Tensor<const int32_t, 1> ids;
  Tensor<float, 4> y;
  Tensor<float, 5> state_out;
  uint32_t n_seqs, n_tokens, n_head, head_dim, heads_per_group, d_state, snapshots;

  __device__ bool gated() const { return z.data != nullptr; }
  __device__ uint32_t first_slot(uint32_t seq) const { return ids.data ? ids(seq) : seq; }
};

inline ScanArgs scan_args(const Step& step, const Plan& plan) {
  const auto operand = [&](std::string_view name) { return bind(plan, step, name); };
  const ScanSizes sizes(step);
  return {.state = operand("state"),
          .x = operand("x"),
          .B = operand("B"),
          .C = operand("C"),
          .z = operand("z"),
          .dt = operand("dt"),
          .A = operand("A"),
          .dt_bias = operand("dt_bias"),
          .D = operand("D"),
          .ids = operand("ids"),
          .y = operand("y"),
          .state_out = operand("state_out"),
          .n_seqs = static_cast<uint32_t>(sizes.n_seqs),
          .n_tokens = static_cast<uint32_t>(sizes.n_tokens),
          .n_head = static_cast<uint32_t>(sizes.n_head),
          .head_dim = static_cast<uint32_t>(sizes.head_dim),
          .heads_per_group = static_cast<uint32_t>(sizes.heads_per_group()),
          .d_state = static_cast<uint32_t>(sizes.d_state),
          .snapshots = static_cast<uint32_t>(sizes.snapshots)};
}

/// One place in an operand [S,T,...], moving along the tokens. Cheaper than working out each address anew.
template <class T>
struct Cursor {
  T* address;
  uint32_t stride;

  __device__ T* ahead(uint32_t tokens) const { return address + uint64_t{stride} * tokens; }
  __device__ void advance(uint32_t tokens) { address = ahead(tokens); }
};

/// `column` counts along the last axis, which must be contiguous.
template <class T, int Rank>
__device__ Cursor<T> cursor(const Tensor<T, Rank>& operand, uint32_t seq, uint32_t token, uint32_t row,
                            uint32_t column = 0) {
  return {operand.at(seq, token, row) + column, operand.stride[1]};
}

template <class... Cursors>
__device__ void advance_all(uint32_t tokens, Cursors&... cursors) {
  (cursors.advance(tokens), ...);
}

/// Each plans the step and returns true, or returns false if the shape, the strides or the GPU are not for it.
bool try_ssm_scan_decode(const Step& step, Plan& plan);
/// Writes the last state alone, whatever the step's snapshots.
bool try_ssm_scan_chunked(const Step& step, Plan& plan);

/// log(1 + e^v), as max(v, 0) + 2 atanh(e / (2 + e)) with e = e^-|v|: nothing overflows, and small results keep their
/// digits. The series' argument is at most 1/3, so seven terms reach f32's precision.
__device__ inline float softplus(float v) {
  const float e = __expf(-fabsf(v));
  const float s = __fdividef(e, 2.0F + e);
  float series = 0;
#pragma unroll
  for (int power = 13; power > 0; power -= 2) series = fmaf(series, s * s, 2.0F / power);
  return fmaf(series, s, fmaxf(v, 0.0F));
}

/// What `ssm_scan_gate` makes of the scan's output.
__device__ inline float gate_output(float y, float x, float skip, float z) { return silu(z) * fmaf(skip, x, y); }

}  // namespace fusebench::cuda
