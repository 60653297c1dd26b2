// The scan as upstream organises it: the baseline, and the path for shapes and strides that no tuned kernel takes.
//
// A warp owns one channel of one head of one sequence. Its lanes keep that channel's states in registers, and walk the
// tokens together. Every warp computes each token's step and decay again, and sums across its lanes once a token: those
// instructions, not the bytes, bound its speed. More states than the registers hold are taken a slab at a time, with y
// carrying the sum so far.
#include "cuda/kernels/ssm_scan.cuh"

namespace fusebench::cuda {
namespace {

constexpr int kWarps = 4;

/// `Whole`: there is no gate, B and C are contiguous, and the states exactly fill the lanes, as upstream's kernel
/// requires.
template <int PerLane, bool Mamba1, bool Whole = false>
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

  for (uint32_t slab = 0; slab < (Whole ? 1 : args.d_state); slab += PerLane * kWarp) {
    const auto index = [&](int i) { return slab + i * kWarp + lane; };
    const auto exists = [&](int i) { return Whole || index(i) < args.d_state; };
    const bool last_slab = slab + PerLane * kWarp >= args.d_state;

    float state[PerLane];
    float rate[PerLane];
#pragma unroll
    for (int i = 0; i < PerLane; ++i) {
      state[i] = exists(i) ? args.state(slot, head, channel, index(i)) : 0;
      rate[i] = args.A(head, Mamba1 && exists(i) ? index(i) : 0);
    }

    Cursor<const float> dt_at{args.dt.at(seq, 0, head), args.dt.stride[1]};
    Cursor<const float> x_at{args.x.at(seq, 0, head, channel), args.x.stride[1]};
    Cursor<const float> b_at{args.B.at(seq, 0, group, index(0)), args.B.stride[1]};
    Cursor<const float> c_at{args.C.at(seq, 0, group, index(0)), args.C.stride[1]};
    Cursor<float> y_at{args.y.at(seq, 0, head, channel), args.y.stride[1]};
    const uint64_t b_gap = uint64_t{kWarp} * (Whole ? 1 : args.B.stride[3]);
    const uint64_t c_gap = uint64_t{kWarp} * (Whole ? 1 : args.C.stride[3]);
    for (uint32_t token = 0; token < args.n_tokens; ++token, advance_all(1, dt_at, x_at, b_at, c_at, y_at)) {
      const float step = softplus(*dt_at.address + bias);
      const float x = *x_at.address;
      float y = 0;
#pragma unroll
      for (int i = 0; i < PerLane; ++i) {
        const float b = exists(i) ? b_at.address[i * b_gap] : 0;
        const float c = exists(i) ? c_at.address[i * c_gap] : 0;
        state[i] = fmaf(state[i], __expf(step * rate[Mamba1 ? i : 0]), b * (x * step));
        y = fmaf(state[i], c, y);
      }
      y = lane_sum(y);

      if (lane == 0) {
        float& out = *y_at.address;
        if (slab > 0) y += out;
        out = !Whole && args.gated() && last_slab ? gate_output(y, x, skip, args.z(seq, token, head, channel)) : y;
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

auto* kernel_for(const Step& step, const ScanSizes& sizes) {
  if (!sizes.mamba1 && !step.has("z") && step["B"].stride[3] == 1 && step["C"].stride[3] == 1) {
    if (sizes.d_state == 2 * kWarp) return scan_simple<2, false, true>;
    if (sizes.d_state == 3 * kWarp) return scan_simple<3, false, true>;
    if (sizes.d_state == 4 * kWarp) return scan_simple<4, false, true>;
    if (sizes.d_state == 8 * kWarp) return scan_simple<8, false, true>;
  }
  if (sizes.mamba1) return sizes.d_state <= kWarp ? scan_simple<1, true> : scan_simple<4, true>;
  if (sizes.d_state <= 2 * kWarp) return scan_simple<2, false>;
  return sizes.d_state <= 4 * kWarp ? scan_simple<4, false> : scan_simple<8, false>;
}

}  // namespace

void plan_ssm_scan_simple(const Step& step, Plan& plan) {
  const ScanSizes sizes(step);
  const int64_t rows = sizes.n_seqs * sizes.n_head * sizes.head_dim;
  plan.launch(kernel_for(step, sizes), {ceil_div(rows, kWarps), kWarps * kWarp, 0, "token by token, a warp a row"},
              scan_args(step, plan));
}

}  // namespace fusebench::cuda
