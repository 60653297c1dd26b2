// What the delta net's shaders share. A state's rows are independent: a team of `lanes` lanes owns `rows` neighbouring
// ones, and each lane `packs` groups of four columns in every one of them.

#include "common.glsl"
#include "layer_math.glsl"

layout(push_constant) uniform Operands {
  uint64_t q, k, v, g, beta, dt_bias, A, state, ids, out_, state_out;
  uint n_seqs, n_tokens;
  uint q_stride0, k_stride0, v_stride0, g_stride0, beta_stride0, out_stride0;
  float eps, out_scale;
};

layout(constant_id = 10) const uint n_head = 1;
layout(constant_id = 11) const uint n_key_head = 1;
layout(constant_id = 12) const uint head_run = 1;
layout(constant_id = 13) const uint head_dim = 1;
layout(constant_id = 14) const uint snapshots = 1;
layout(constant_id = 15) const bool per_channel = false;
layout(constant_id = 16) const bool is_block = false;
layout(constant_id = 17) const bool has_ids = false;
layout(constant_id = 18) const bool is_packed = false;  // rows move 16 bytes at a time
layout(constant_id = 19) const uint lanes = 1;
layout(constant_id = 20) const uint packs = 1;
layout(constant_id = 21) const uint rows = 1;

layout(constant_id = 30) const uint q_stride1 = 0;
layout(constant_id = 31) const uint q_stride2 = 0;
layout(constant_id = 32) const uint q_stride3 = 0;
layout(constant_id = 33) const uint k_stride1 = 0;
layout(constant_id = 34) const uint k_stride2 = 0;
layout(constant_id = 35) const uint k_stride3 = 0;
layout(constant_id = 36) const uint v_stride1 = 0;
layout(constant_id = 37) const uint v_stride2 = 0;
layout(constant_id = 38) const uint v_stride3 = 0;
layout(constant_id = 39) const uint g_stride1 = 0;
layout(constant_id = 40) const uint g_stride2 = 0;
layout(constant_id = 41) const uint g_stride3 = 0;
layout(constant_id = 42) const uint out_stride1 = 0;
layout(constant_id = 43) const uint out_stride2 = 0;
layout(constant_id = 44) const uint out_stride3 = 0;
layout(constant_id = 45) const uint beta_stride1 = 0;
layout(constant_id = 46) const uint beta_stride2 = 0;
layout(constant_id = 47) const uint dt_bias_stride0 = 0;
layout(constant_id = 48) const uint A_stride0 = 0;
layout(constant_id = 49) const uint ids_stride0 = 0;
layout(constant_id = 50) const uint state_stride0 = 0;
layout(constant_id = 51) const uint state_stride1 = 0;
layout(constant_id = 52) const uint state_stride2 = 0;
layout(constant_id = 53) const uint state_stride3 = 0;
layout(constant_id = 54) const uint snapshot_stride = 0;
layout(constant_id = 55) const uint state_out_stride1 = 0;
layout(constant_id = 56) const uint state_out_stride2 = 0;
layout(constant_id = 57) const uint state_out_stride3 = 0;
layout(constant_id = 58) const uint state_out_stride4 = 0;

uint seq, head, first_row, lane;
float rate, bias;
vec4 states[rows][packs];

// A token as it was fetched, and then as prepare() leaves it. A scalar g is in next_g[0].x.
vec4 next_q[packs], next_k[packs], next_g[packs];
float next_beta;

#include "row_sums.glsl"

// A lane's columns are reached from its first, by distances that are constants.
uint distance_of(uint pack) { return pack * lanes * 4; }
bool exists(uint distance) { return head_dim == 4 * lanes * packs || 4 * lane + distance < head_dim; }

// Columns past the end read as 0.
vec4 load_share(uint64_t tensor, uint64_t first, const uint stride, uint pack) {
  const uint distance = distance_of(pack);
  vec4 values = vec4(0.0);
  if (is_packed && exists(distance)) values = load4(tensor + 4 * first, distance);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (!is_packed && exists(distance + i)) values[i] = load(tensor, first + along(distance + i, stride));
  }
  return values;
}

void load_states() {
  const uint slot = has_ids ? uint(load_int(ids, along(seq, ids_stride0))) : seq;
  rate = is_block ? load(A, along(head, A_stride0)) : 0.0;
  bias = is_block ? load(dt_bias, along(head, dt_bias_stride0)) : 0.0;
  const uvec4 strides = uvec4(state_stride0, state_stride1, state_stride2, state_stride3);
  const uint64_t first = offset_of(uvec4(slot, head, min(first_row, head_dim - rows), 4 * lane), strides);
  [[unroll]] for (uint i = 0; i < rows * packs; ++i) {
    states[i / packs][i % packs] = load_share(state + 4 * along(i / packs, state_stride2), first, state_stride3, i % packs);
  }
}

void store_states(uint age) {
  const uvec4 strides = uvec4(state_out_stride1, state_out_stride2, state_out_stride3, state_out_stride4);
  const uint64_t first = state_out + 4 * (along(age, snapshot_stride) + offset_of(uvec4(seq, head, first_row, 4 * lane), strides));
  [[unroll]] for (uint i = 0; i < rows * packs; ++i) {
    const uint distance = distance_of(i % packs);
    const uint64_t at = along(i / packs, state_out_stride3) + along(distance, state_out_stride4);
    if (is_packed && exists(distance)) store4(first, at, states[i / packs][i % packs]);
    [[unroll]] for (uint c = 0; c < 4; ++c) {
      if (!is_packed && exists(distance + c)) store(first, at + along(c, state_out_stride4), states[i / packs][i % packs][c]);
    }
  }
}

uint64_t in_v(uint token, uint row) {
  return offset_of(uvec4(seq, token, head, row), uvec4(v_stride0, v_stride1, v_stride2, v_stride3));
}

uint64_t in_out(uint token, uint row) {
  return offset_of(uvec4(seq, token, head, row), uvec4(out_stride0, out_stride1, out_stride2, out_stride3));
}

void fetch(uint token) {
  const uvec4 key_row = uvec4(seq, token, head / head_run % n_key_head, 4 * lane);
  const uvec4 own_row = uvec4(seq, token, head, per_channel ? 4 * lane : 0);
  const uint64_t q_at = offset_of(key_row, uvec4(q_stride0, q_stride1, q_stride2, q_stride3));
  const uint64_t k_at = offset_of(key_row, uvec4(k_stride0, k_stride1, k_stride2, k_stride3));
  const uint64_t g_at = offset_of(own_row, uvec4(g_stride0, g_stride1, g_stride2, g_stride3));
  [[unroll]] for (uint pack = 0; pack < packs; ++pack) {
    next_k[pack] = load_share(k, k_at, k_stride3, pack);
    next_q[pack] = load_share(q, q_at, q_stride3, pack);
    if (per_channel) next_g[pack] = load_share(g, g_at, g_stride3, pack);
  }
  if (!per_channel) next_g[0].x = load(g, g_at);
  next_beta = load(beta, offset_of(own_row, uvec4(beta_stride0, beta_stride1, beta_stride2, 0)));
}

// Applies a block's norms and gates, and turns g into the decay. Vulkan need not take an infinite exponent.
void prepare() {
  if (is_block) {
    float q_squares = 0.0, k_squares = 0.0;
    [[unroll]] for (uint pack = 0; pack < packs; ++pack) {
      q_squares = add_dot(q_squares, next_q[pack], next_q[pack]);
      k_squares = add_dot(k_squares, next_k[pack], next_k[pack]);
    }
    const vec2 factors = inversesqrt(vec2(lane_sum(q_squares, lanes), lane_sum(k_squares, lanes)) + eps);
    [[unroll]] for (uint pack = 0; pack < packs; ++pack) next_q[pack] *= factors.x, next_k[pack] *= factors.y;
    next_g[0].x = rate * softplus(next_g[0].x + bias);
    next_beta = sigmoid(next_beta);
  }
  const float decay = exp(max(next_g[0].x, -200.0));
  [[unroll]] for (uint pack = 0; pack < packs; ++pack) next_g[pack] = per_channel ? exp(max(next_g[pack], -200.0)) : vec4(decay);
}

// The token that walk() takes next.
vec4 token_q[packs], token_k[packs], token_decay[packs];
float token_v[rows], token_beta;

// Returns the output of row lane % rows.
float walk() {
  float sums[rows];
  [[unroll]] for (uint row = 0; row < rows; ++row) {
    float recalled = 0.0;
    [[unroll]] for (uint pack = 0; pack < packs; ++pack) {
      states[row][pack] *= token_decay[pack];
      recalled = add_dot(recalled, states[row][pack], token_k[pack]);
    }
    const float delta = token_beta * (token_v[row] - lane_sum(recalled, lanes));
    sums[row] = 0.0;
    [[unroll]] for (uint pack = 0; pack < packs; ++pack) {
      states[row][pack] = fma(vec4(delta), token_k[pack], states[row][pack]);
      sums[row] = add_dot(sums[row], states[row][pack], token_q[pack]);
    }
  }
  return row_sums(sums) * out_scale;
}
