#version 460
// The scan for many tokens: the recurrence in f32, tiled in registers, and fed through shared memory.
//
// A workgroup owns `channels` channels of one head of one sequence, and takes `tile` tokens at a time while the next
// tile is on its way from memory. A thread keeps 4 channels × 4·`packs` states, so each value that it reads from shared
// memory serves at least four. Instructions bound the speed, so decays are put off (see ssm_scan_decays.glsl): that
// leaves two for each state and token.
//
// The four quarters of a team (up to 32 lanes of a subgroup) hold the same channels, and between them one band of the
// states. Three shuffles sum a band, whatever the subgroup's size; the bands' sums meet in shared memory.

#include "ssm_scan.glsl"

layout(constant_id = 60) const uint channels = 4;
layout(constant_id = 61) const uint packs = 1;
layout(constant_id = 62) const uint tile = 4;
layout(constant_id = 63) const uint quarter = 1;  // lanes

#include "ssm_scan_decays.glsl"

// Tokens go in quads, one vec4 of x or y each.
const uint quads = tile / 4;
const uint bands = threads / channels;
const uint quads_per_thread = (quads + bands - 1) / bands;
const uint row_packs = d_state / 4;
const uint threads_per_token = threads / tile;
const uint packs_per_thread = (row_packs + threads_per_token - 1) / threads_per_token;

shared vec4 tile_B[tile][row_packs];
shared vec4 tile_C[tile][row_packs];
shared vec4 tile_x[quads][channels];  // times the tokens' gains
shared vec4 band_sums[quads][threads];

uint seq, head, first_channel;
uint band, own;  // this thread's band, and the channel whose sums end up with it
uint first_pack;
vec4 states[4][packs];

// This thread's share of the tile on its way: part of one token's B and C, and some quads of its own channel.
vec4 next_B[packs_per_thread], next_C[packs_per_thread], next_x[quads_per_thread];

// The channel in states[i]. In this order, the sums that a shuffle exchanges have the same index in both lanes' code.
uint held(uint i) { return own ^ (i * quarter); }

// Loads past an end are clamped to it, and their results dropped.
bool exists(uint channel) { return head_dim % channels == 0 || first_channel + channel < head_dim; }
uint in_head(uint channel) { return exists(channel) ? first_channel + channel : 0; }
uint clamped(uint token) { return min(token, n_tokens - 1); }

uint shared_pack(uint i) { return thread_index() % threads_per_token + i * threads_per_token; }
bool has_pack(uint i) { return row_packs % threads_per_token == 0 || shared_pack(i) < row_packs; }
uint shared_quad(uint i) { return band + i * bands; }
bool has_quad(uint i) { return quads % bands == 0 || shared_quad(i) < quads; }

vec4 load_quad(uint64_t tensor, uint64_t channel_at, uint token_stride, uint token) {
  const uint64_t column = tensor + 4 * channel_at;
  vec4 values;
  [[unroll]] for (uint i = 0; i < 4; ++i) values[i] = load(column, along(clamped(token + i), token_stride));
  return values;
}

void fetch(uint first_token) {
  const uint token = clamped(first_token + thread_index() / threads_per_token);
  const uint64_t B_at = in_B(seq, token, head, 4 * shared_pack(0)), C_at = in_C(seq, token, head, 4 * shared_pack(0));
  [[unroll]] for (uint i = 0; i < packs_per_thread; ++i) {
    if (has_pack(i)) {
      next_B[i] = load4(B, B_at + 4 * i * threads_per_token);
      next_C[i] = load4(C, C_at + 4 * i * threads_per_token);
    }
  }
  const uint64_t x_at = in_x(seq, 0, head, in_head(own));
  [[unroll]] for (uint i = 0; i < quads_per_thread; ++i) {
    if (has_quad(i)) next_x[i] = load_quad(x, x_at, x_stride1, first_token + 4 * shared_quad(i));
  }
}

// Moves what was fetched to shared memory.
void publish(uint first_token) {
  const uint token = thread_index() / threads_per_token;
  [[unroll]] for (uint i = 0; i < packs_per_thread; ++i) {
    if (has_pack(i)) {
      tile_B[token][shared_pack(i)] = next_B[i];
      tile_C[token][shared_pack(i)] = next_C[i];
    }
  }
  [[unroll]] for (uint i = 0; i < quads_per_thread; ++i) {
    if (has_quad(i)) tile_x[shared_quad(i)][own] = next_x[i] * gains[in_stretch(first_token, shared_quad(i))];
  }
}

void scale_states(float factor) {
  [[unroll]] for (uint i = 0; i < 4 * packs; ++i) states[i / packs][i % packs] *= factor;
}

// Returns the band's sums for this thread's channel.
vec4 walk(uint quad, const bool pays, vec4 factors) {
  vec4 inputs[4], sums[4];
  [[unroll]] for (uint i = 0; i < 4; ++i) inputs[i] = tile_x[quad][held(i)], sums[i] = vec4(0.0);

  [[unroll]] for (uint t = 0; t < 4; ++t) {
    if (pays) scale_states(factors[t]);
    [[unroll]] for (uint pack = 0; pack < packs; ++pack) {
      const vec4 b = tile_B[4 * quad + t][first_pack + pack], c = tile_C[4 * quad + t][first_pack + pack];
      [[unroll]] for (uint i = 0; i < 4; ++i) {
        states[i][pack] = fma(b, vec4(inputs[i][t]), states[i][pack]);
        sums[i][t] = add_dot(sums[i][t], states[i][pack], c);
      }
    }
  }
  const vec4 near = sums[0] + subgroupShuffleXor(sums[1], quarter);
  const vec4 far = sums[2] + subgroupShuffleXor(sums[3], quarter);
  return near + subgroupShuffleXor(far, 2 * quarter);
}

void walk_tile(uint first_token, bool is_plain) {
  if (is_plain) {
    // With no branch or store in between, one quad's loads hide behind another's arithmetic.
    vec4 sums[quads];
    [[unroll]] for (uint quad = 0; quad < quads; ++quad) sums[quad] = walk(quad, false, vec4(1.0));
    [[unroll]] for (uint quad = 0; quad < quads; ++quad) band_sums[quad][thread_index()] = sums[quad];
    return;
  }
  [[dont_unroll]] for (uint quad = 0; quad < quads && first_token + 4 * quad < n_tokens; ++quad) {
    band_sums[quad][thread_index()] = walk(quad, true, payments[in_stretch(first_token, quad)]);
  }
}

void finish(uint first_token, uint quad, float skip, vec4 inputs, vec4 gates) {
  vec4 sum = band_sums[quad][own];
  [[unroll]] for (uint other = 1; other < bands; ++other) sum += band_sums[quad][other * channels + own];
  sum *= debts[in_stretch(first_token, quad)];
  const uint token = first_token + 4 * quad;
  const uint64_t y_at = in_y(seq, token, head, first_channel + own);
  [[unroll]] for (uint t = 0; t < 4; ++t) {
    const float value = gated ? gate_output(sum[t], inputs[t], skip, gates[t]) : sum[t];
    if (exists(own) && token + t < n_tokens) store(y, y_at + along(t, y_stride1), value);
  }
}

void main() {
  const uint groups_per_head = (head_dim + channels - 1) / channels;
  first_channel = group_index() % groups_per_head * channels;
  head = group_index() / groups_per_head % n_head, seq = group_index() / groups_per_head / n_head;
  band = thread_index() / channels, own = thread_index() % channels;
  first_pack = (4 * band + own / quarter % 4) * packs;
  if (seq >= n_seqs) return;

  const uint slot = first_slot(seq);
  const float rate = load_rate(head, 0), bias = load_bias(head), skip = load_skip(head);
  float next_dt = load_dt(seq, clamped(thread_index()), head);
  fetch(0);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const uint64_t state_at = in_state(slot, head, in_head(held(i)), 4 * first_pack);
    [[unroll]] for (uint pack = 0; pack < packs; ++pack) states[i][pack] = load4(state, state_at + 4 * pack);
  }

  for (uint first_token = 0; first_token < n_tokens; first_token += tile) {
    if (first_token % threads == 0) {
      // A token past the end gets a step of 0, which changes nothing.
      const uint token = first_token + thread_index();
      plan_stretch(token < n_tokens ? softplus(next_dt + bias) : 0.0, rate);
      next_dt = load_dt(seq, clamped(token + threads), head);
    }
    publish(first_token);
    vec4 inputs[quads_per_thread], gates[quads_per_thread];
    [[unroll]] for (uint i = 0; i < quads_per_thread; ++i) inputs[i] = next_x[i];
    fetch(first_token + tile);
    [[unroll]] for (uint i = 0; i < quads_per_thread; ++i) {
      const uint64_t z_at = in_z(seq, 0, head, in_head(own));
      gates[i] = gated && has_quad(i) ? load_quad(z, z_at, z_stride1, first_token + 4 * shared_quad(i)) : vec4(0.0);
    }
    const bool is_plain = all(bvec2(first_token + tile <= n_tokens, !tile_pays[first_token % threads / tile]));
    const float last_debt = debts[in_stretch(first_token, quads - 1)].w;
    barrier();
    walk_tile(first_token, is_plain);
    scale_states(last_debt);
    barrier();
    [[unroll]] for (uint i = 0; i < quads_per_thread; ++i) {
      if (has_quad(i)) finish(first_token, shared_quad(i), skip, inputs[i], gates[i]);
    }
  }

  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const uint64_t out_at = in_state_out(0, seq, head, first_channel + held(i), 4 * first_pack);
    [[unroll]] for (uint pack = 0; pack < packs; ++pack) {
      if (exists(held(i))) store4(state_out, out_at + 4 * pack, states[i][pack]);
    }
  }
}
