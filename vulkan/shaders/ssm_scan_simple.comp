#version 460
// The scan as upstream organises it: the baseline, and the path for shapes and strides that no tuned shader takes.
//
// A subgroup owns one channel of one head of one sequence. Its lanes keep that channel's states in registers, and walk
// the tokens together. Every subgroup computes each token's step and decay again, and sums across its lanes once a
// token: those instructions, not the bytes, bound its speed. More states than the registers hold are taken a slab at a
// time, with y carrying the sum so far.

#include "ssm_scan.glsl"

layout(constant_id = 60) const uint per_lane = 1;
const uint slab_size = per_lane * subgroup_size;

void main() {
  const uint row = group_index() * (threads / subgroup_size) + gl_SubgroupID;
  const uint channel = row % head_dim, head = row / head_dim % n_head, seq = row / head_dim / n_head;
  if (seq >= n_seqs) return;

  const uint slot = first_slot(seq);
  const float bias = load_bias(head), skip = load_skip(head);

  for (uint slab = 0; slab < d_state; slab += slab_size) {
    const uint first = slab + gl_SubgroupInvocationID;
    float states[per_lane], rates[per_lane];
    [[unroll]] for (uint i = 0; i < per_lane; ++i) {
      const uint n = min(first + i * subgroup_size, d_state - 1);
      states[i] = load(state, in_state(slot, head, channel, n));
      rates[i] = load_rate(head, n);
    }

    for (uint token = 0; token < n_tokens; ++token) {
      const float delta = softplus(load_dt(seq, token, head) + bias);
      const float x_value = load(x, in_x(seq, token, head, channel));
      const uint age = n_tokens - 1 - token;
      float sum = 0.0;
      [[unroll]] for (uint i = 0; i < per_lane; ++i) {
        const uint n = first + i * subgroup_size;
        if (d_state % slab_size == 0 || n < d_state) {
          const float added = load(B, in_B(seq, token, head, n)) * (x_value * delta);
          states[i] = fma(states[i], exp(delta * rates[mamba1 ? i : 0]), added);
          sum = fma(states[i], load(C, in_C(seq, token, head, n)), sum);
        }
      }
      sum = subgroupAdd(sum);

      if (gl_SubgroupInvocationID == 0) {
        const uint64_t out_at = in_y(seq, token, head, channel);
        if (slab > 0) sum += load(y, out_at);
        if (gated && slab + slab_size >= d_state) {
          sum = gate_output(sum, x_value, skip, load(z, in_z(seq, token, head, channel)));
        }
        store(y, out_at, sum);
      }
      if (age < snapshots) {
        [[unroll]] for (uint i = 0; i < per_lane; ++i) {
          const uint n = first + i * subgroup_size;
          if (n < d_state) store(state_out, in_state_out(age, seq, head, channel, n), states[i]);
        }
      }
    }
  }
}
