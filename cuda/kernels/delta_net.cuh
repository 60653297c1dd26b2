// What the delta net's kernels share: their operands, and the gates that a block works out for itself.
#pragma once

#include <cmath>

#include "core/kernels/delta_net.hpp"
#include "cuda/kernels/divisor.cuh"
#include "cuda/kernels/recurrence.cuh"

namespace fusebench::cuda {

struct DeltaNetArgs {
  Tensor<const float, 4> q, k, v, g, state;
  Tensor<const float, 3> beta;
  Tensor<const float, 1> dt_bias, A;
  Tensor<const int32_t, 1> ids;
  Tensor<float, 4> out;
  Tensor<float, 5> state_out;
  uint32_t n_seqs, n_tokens, head_dim, snapshots;
  Divisor heads, head_run, key_heads;
  float eps, out_scale;

  __device__ bool is_block() const { return A.data != nullptr; }
  __device__ uint32_t first_slot(uint32_t seq) const { return ids.data ? ids(seq) : seq; }
  __device__ uint32_t key_head(uint32_t head) const { return head / head_run % key_heads; }
  /// What q or k is multiplied by, given the sum of its squares.
  __device__ float norm_factor(float squares) const { return is_block() ? rsqrtf(squares + eps) : 1.0F; }
};

inline DeltaNetArgs delta_net_args(const Step& step, const Plan& plan) {
  const auto operand = [&](std::string_view name) { return bound(plan, step, name); };
  const DeltaNetSizes sizes(step);
  return {.q = operand("q"),
          .k = operand("k"),
          .v = operand("v"),
          .g = operand("g"),
          .state = operand("state"),
          .beta = operand("beta"),
          .dt_bias = operand("dt_bias"),
          .A = operand("A"),
          .ids = operand("ids"),
          .out = operand("out"),
          .state_out = operand("state_out"),
          .n_seqs = static_cast<uint32_t>(sizes.n_seqs),
          .n_tokens = static_cast<uint32_t>(sizes.n_tokens),
          .head_dim = static_cast<uint32_t>(sizes.head_dim),
          .snapshots = static_cast<uint32_t>(sizes.snapshots),
          .heads = Divisor(sizes.n_head),
          .head_run = Divisor(sizes.head_run),
          .key_heads = Divisor(sizes.n_key_head),
          .eps = step.scalars.real("eps", 0),
          .out_scale = static_cast<float>(1 / std::sqrt(sizes.head_dim))};
}

/// Turns what a head reads as g and as beta into its decay and its strength.
class Gates {
 public:
  __device__ Gates(const DeltaNetArgs& args, uint32_t head)
      : is_block_(args.is_block()), rate_(is_block_ ? args.A(head) : 0), bias_(is_block_ ? args.dt_bias(head) : 0) {}

  __device__ float decay(float g) const { return flushing_exp(is_block_ ? rate_ * softplus(g + bias_) : g); }
  __device__ float strength(float beta) const { return is_block_ ? sigmoid(beta) : beta; }

 private:
  bool is_block_;
  float rate_, bias_;
};

/// Steps come through with_gate_names(). This takes any, up to a limit on their size.
void plan_delta_net_walk(const Step& step, Plan& plan);
/// Returns false if the shape, the strides or the GPU are not for it. Writes the last state alone.
bool try_delta_net_chunked(const Step& step, Plan& plan);

}  // namespace fusebench::cuda
