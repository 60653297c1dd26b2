// What the scan's kernels share: their operands, and the element-wise work before and after the recurrence.
#pragma once

#include "core/kernels/scan_step.hpp"
#include "cuda/kernels/recurrence.cuh"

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
  const auto operand = [&](std::string_view name) { return bound(plan, step, name); };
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

/// Each plans the step and returns true, or returns false if the shape, the strides or the GPU are not for it.
bool try_ssm_scan_decode(const Step& step, Plan& plan);
/// These two write the last state alone, whatever the step's snapshots.
bool try_ssm_scan_wgmma(const Step& step, Plan& plan);
bool try_ssm_scan_chunked(const Step& step, Plan& plan);

/// What `ssm_scan_gate` makes of the scan's output.
__device__ inline float gate_output(float y, float x, float skip, float z) { return silu(z) * fmaf(skip, x, y); }

/// Takes any step.
void plan_ssm_scan_simple(const Step& step, Plan& plan);

}  // namespace fusebench::cuda
