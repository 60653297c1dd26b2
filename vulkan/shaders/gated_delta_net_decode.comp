#version 460
// The delta net for a few tokens, where the work is to move the state in and out.
//
// Each team fetches every token for itself, during the token before. One sequence is bound by the latency of a load,
// one round of shuffles and a store; many are bound by the bytes.

#include "delta_net.glsl"

// Strips the loop and its second set of inputs.
layout(constant_id = 70) const bool one_token = false;

const bool is_lone_row = rows == 1 && !is_block;

float next_v[rows];

void fetch_with_values(uint token) {
  fetch(token);
  [[unroll]] for (uint row = 0; row < rows; ++row) next_v[row] = load(v + 4 * in_v(token, first_row), along(row, v_stride3));
}

// Makes the decay, which is needed first, wait for every load. The driver would otherwise save registers by holding half
// of the loads back until the rest have arrived.
void await_all_loads() {
  uint bits = floatBitsToUint(next_beta) | floatBitsToUint(next_v[0]);
  [[unroll]] for (uint pack = 0; pack < packs; ++pack) {
    bits |= floatBitsToUint(states[0][pack].x) | floatBitsToUint(next_q[pack].x) | floatBitsToUint(next_k[pack].x);
  }
  const uint unknown_zero = n_seqs >> 31;
  next_g[0].x += uintBitsToFloat(bits & unknown_zero);
}

// As walk(), but it reads the old state out and adds what the update brings. That takes one round of shuffles, and needs
// q at once. Otherwise only a block's norms keep the driver from putting q's load off until after the update.
float walk_lone_row() {
  vec3 sums = vec3(0.0);
  [[unroll]] for (uint pack = 0; pack < packs; ++pack) {
    const vec4 decayed = states[0][pack] *= token_decay[pack];
    sums = vec3(add_dot(sums.x, decayed, token_k[pack]), add_dot(sums.y, decayed, token_q[pack]), add_dot(sums.z, token_k[pack], token_q[pack]));
  }
  [[unroll]] for (uint distance = 1; distance < lanes; distance *= 2) sums += subgroupShuffleXor(sums, distance);
  const float recalled = sums.x, read = sums.y, overlap = sums.z;
  const float delta = token_beta * (token_v[0] - recalled);
  [[unroll]] for (uint pack = 0; pack < packs; ++pack) states[0][pack] = fma(vec4(delta), token_k[pack], states[0][pack]);
  return fma(delta, overlap, read) * out_scale;
}

void main() {
  const uint row_index = (group_index() * (threads / lanes) + thread_index() / lanes) * rows;
  first_row = row_index % head_dim, head = row_index / head_dim % n_head, seq = row_index / head_dim / n_head;
  lane = thread_index() % lanes;
  if (seq >= n_seqs) return;

  fetch_with_values(0);
  load_states();
  if (is_lone_row) await_all_loads();
  const uint last = one_token ? 0 : n_tokens - 1;
  for (uint token = 0; token <= last; ++token) {
    prepare();
    [[unroll]] for (uint pack = 0; pack < packs; ++pack) {
      token_q[pack] = next_q[pack], token_k[pack] = next_k[pack], token_decay[pack] = next_g[pack];
    }
    [[unroll]] for (uint row = 0; row < rows; ++row) token_v[row] = next_v[row];
    token_beta = next_beta;
    if (token < last) fetch_with_values(token + 1);

    const float result = is_lone_row ? walk_lone_row() : walk();
    if (last - token < snapshots) store_states(last - token);
    if (lane < rows) store(out_, in_out(token, first_row + lane), result);
  }
}
