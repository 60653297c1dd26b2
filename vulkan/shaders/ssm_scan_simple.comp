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

    // Addresses, which move along the tokens.
    uint64_t dt_at = dt + 4 * (along(seq, dt_stride0) + along(head, dt_stride2));
    uint64_t x_at = x + 4 * in_x(seq, 0, head, channel), y_at = y + 4 * in_y(seq, 0, head, channel);
    uint64_t B_at = B + 4 * in_B(seq, 0, head, first), C_at = C + 4 * in_C(seq, 0, head, first);
    for (uint token = 0; token < n_tokens; ++token) {
      const float delta = softplus(load(dt_at, 0) + bias);
      const float x_value = load(x_at, 0);
      const uint age = n_tokens - 1 - token;
      float sum = 0.0;
      [[unroll]] for (uint i = 0; i < per_lane; ++i) {
        const uint n = first + i * subgroup_size;
        if (d_state % slab_size == 0 || n < d_state) {
          const float added = load(B_at, along(i * subgroup_size, B_stride3)) * (x_value * delta);
          states[i] = fma(states[i], exp(delta * rates[mamba1 ? i : 0]), added);
          sum = fma(states[i], load(C_at, along(i * subgroup_size, C_stride3)), sum);
        }
      }
      sum = subgroupAdd(sum);

      if (gl_SubgroupInvocationID == 0) {
        if (d_state > slab_size && slab > 0) sum += load(y_at, 0);
        if (gated && slab + slab_size >= d_state) {
          sum = gate_output(sum, x_value, skip, load(z, in_z(seq, token, head, channel)));
        }
        store(y_at, 0, sum);
      }
      if (age < snapshots) {
        [[unroll]] for (uint i = 0; i < per_lane; ++i) {
          const uint n = first + i * subgroup_size;
          if (n < d_state) store(state_out, in_state_out(age, seq, head, channel, n), states[i]);
        }
      }
      dt_at += along(dt_stride1, 4), x_at += along(x_stride1, 4), y_at += along(y_stride1, 4);
      B_at += along(B_stride1, 4), C_at += along(C_stride1, 4);
    }
  }
}
