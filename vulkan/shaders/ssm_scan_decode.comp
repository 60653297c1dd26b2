#version 460
// The scan for a few tokens, where the work is to move the state in and out.
//
// A team of `lanes` lanes owns `rows` neighbouring channels of one head of one sequence, and each lane `packs` groups
// of four states in every one of them. All loads go out before the first is used, and each token's inputs are fetched
// during the token before. One sequence is bound by the latency of two dependent loads (ids, then the state) and a
// store; many are bound by the bytes.

#include "ssm_scan.glsl"

layout(constant_id = 60) const uint lanes = 1;
layout(constant_id = 61) const uint packs = 1;
layout(constant_id = 62) const uint rows = 1;
// Strips the loop and its second set of inputs, which halves the registers and the instructions.
layout(constant_id = 63) const bool one_token = false;

const uint span = 4 * lanes;

uint seq, head, channel, lane;

// The next token's inputs.
vec4 next_B[packs], next_C[packs];
float next_x[rows], next_dt, next_z;

void fetch(uint token) {
  next_dt = load_dt(seq, token, head);
  next_z = gated ? load(z, in_z(seq, token, head, channel + lane % rows)) : 0.0;
  const uint64_t x_at = in_x(seq, token, head, channel);
  const uint64_t B_at = in_B(seq, token, head, 4 * lane), C_at = in_C(seq, token, head, 4 * lane);
  [[unroll]] for (uint row = 0; row < rows; ++row) next_x[row] = load(x, x_at + along(row, x_stride3));
  [[unroll]] for (uint pack = 0; pack < packs; ++pack) {
    next_B[pack] = load4(B, B_at + pack * span);
    next_C[pack] = load4(C, C_at + pack * span);
  }
}

#include "row_sums.glsl"

void main() {
  const uint row_index = (group_index() * (threads / lanes) + thread_index() / lanes) * rows;
  channel = row_index % head_dim, head = row_index / head_dim % n_head, seq = row_index / head_dim / n_head;
  lane = thread_index() % lanes;
  if (seq >= n_seqs) return;

  const uint slot = first_slot(seq);
  fetch(0);
  const float bias = load_bias(head), skip = load_skip(head);
  vec4 rates[packs], states[rows][packs];
  [[unroll]] for (uint i = 0; i < 4 * packs; ++i) {
    rates[i / 4][i % 4] = mamba1 || i == 0 ? load_rate(head, i / 4 * span + 4 * lane + i % 4) : rates[0][0];
  }
  const uint64_t state_at = in_state(slot, head, channel, 4 * lane);
  [[unroll]] for (uint i = 0; i < rows * packs; ++i) {
    states[i / packs][i % packs] = load4(state, state_at + in_state(0, 0, i / packs, i % packs * span));
  }

  const uint last = one_token ? 0 : n_tokens - 1;
  for (uint token = 0; token <= last; ++token) {
    vec4 token_B[packs], token_C[packs];
    float token_x[rows], token_z = next_z, token_dt = next_dt;
    [[unroll]] for (uint pack = 0; pack < packs; ++pack) token_B[pack] = next_B[pack], token_C[pack] = next_C[pack];
    [[unroll]] for (uint row = 0; row < rows; ++row) token_x[row] = next_x[row];
    if (token < last) fetch(token + 1);

    const float delta = softplus(token_dt + bias);
    float sums[rows], own_x = 0.0;
    [[unroll]] for (uint row = 0; row < rows; ++row) {
      sums[row] = 0.0;
      if (row == lane) own_x = token_x[row];
      [[unroll]] for (uint pack = 0; pack < packs; ++pack) {
        states[row][pack] = fma(states[row][pack], exp(delta * rates[pack]), token_B[pack] * (token_x[row] * delta));
        sums[row] = add_dot(sums[row], states[row][pack], token_C[pack]);
      }
    }

    if (last - token < snapshots) {
      const uint64_t out_at = in_state_out(last - token, seq, head, channel, 4 * lane);
      [[unroll]] for (uint i = 0; i < rows * packs; ++i) {
        store4(state_out, out_at + in_state_out(0, 0, 0, i / packs, i % packs * span), states[i / packs][i % packs]);
      }
    }
    const float sum = row_sums(sums);
    if (lane < rows) {
      store(y, in_y(seq, token, head, channel + lane), gated ? gate_output(sum, own_x, skip, token_z) : sum);
    }
  }
}
