// The scan as upstream organises it: the baseline, and the path for shapes and strides that no tuned kernel takes.
//
// A warp owns one channel of one head of one sequence. Its lanes keep that channel's states in registers, and walk the
// tokens together. Every warp computes each token's step and decay again, and sums across its lanes once a token: those
// instructions, not the bytes, bound its speed. More states than the registers hold are taken a slab at a time, with y
// carrying the sum so far.
#include "cuda/kernels/kernels.hpp"
#include "cuda/kernels/ssm_scan.cuh"

namespace fusebench::cuda {
namespace {

constexpr int kWarps = 4;

template <int PerLane, bool Mamba1>
__global__ void __launch_bounds__(kWarps* kWarp) scan_simple(ScanArgs args) {
  const uint32_t lane = threadIdx.x % kWarp;
  const uint32_t row = blockIdx.x * kWarps + threadIdx.x / kWarp;
  const uint32_t channel = row % args.head_dim;
  const uint32_t head = row / args.head_dim % args.n_head;
  const uint32_t seq = row / args.head_dim / args.n_head;
  const uint32_t group = head / args.heads_per_group;
  wait_for_previous_kernel();
  if (seq >= args.n_seqs) return;

  const uint32_t slot = args.first_slot(seq);
  const float bias = args.gated() ? args.dt_bias(head) : 0;
  const float skip = args.gated() ? args.D(head) : 0;

  for (uint32_t slab = 0; slab < args.d_state; slab += PerLane * kWarp) {
    const auto index = [&](int i) { return slab + i * kWarp + lane; };
    const auto exists = [&](int i) { return index(i) < args.d_state; };
    const bool last_slab = slab + PerLane * kWarp >= args.d_state;

    float state[PerLane];
    float rate[PerLane];
#pragma unroll
    for (int i = 0; i < PerLane; ++i) {
      state[i] = exists(i) ? args.state(slot, head, channel, index(i)) : 0;
      rate[i] = args.A(head, Mamba1 && exists(i) ? index(i) : 0);
    }

    for (uint32_t token = 0; token < args.n_tokens; ++token) {
      const float step = softplus(args.dt(seq, token, head) + bias);
      const float x = args.x(seq, token, head, channel);
      float y = 0;
#pragma unroll
      for (int i = 0; i < PerLane; ++i) {
        const float b = exists(i) ? args.B(seq, token, group, index(i)) : 0;
        const float c = exists(i) ? args.C(seq, token, group, index(i)) : 0;
        state[i] = fmaf(state[i], __expf(step * rate[Mamba1 ? i : 0]), b * (x * step));
        y = fmaf(state[i], c, y);
      }
      y = lane_sum(y);

      if (lane == 0) {
        float& out = args.y(seq, token, head, channel);
        if (slab > 0) y += out;
        out = args.gated() && last_slab ? gate_output(y, x, skip, args.z(seq, token, head, channel)) : y;
      }
      if (const uint32_t age = args.n_tokens - 1 - token; age < args.snapshots) {
#pragma unroll
        for (int i = 0; i < PerLane; ++i) {
          if (exists(i)) args.state_out(age, seq, head, channel, index(i)) = state[i];
        }
      }
    }
  }
}

auto* kernel_for(const ScanSizes& sizes) {
  if (sizes.mamba1) return sizes.d_state <= kWarp ? scan_simple<1, true> : scan_simple<4, true>;
  if (sizes.d_state <= 2 * kWarp) return scan_simple<2, false>;
  return sizes.d_state <= 4 * kWarp ? scan_simple<4, false> : scan_simple<8, false>;
}

}  // namespace

void plan_ssm_scan_simple(const Step& step, Plan& plan) {
  const ScanSizes sizes(step);
  const int64_t rows = sizes.n_seqs * sizes.n_head * sizes.head_dim;
  plan.launch(kernel_for(sizes), {ceil_div(rows, kWarps), kWarps * kWarp}, scan_args(step, plan));
}

}  // namespace fusebench::cuda
