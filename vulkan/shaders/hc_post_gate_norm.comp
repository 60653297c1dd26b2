#version 460
// hc_post_gate_norm. A workgroup owns whole rows, because a row's norm needs all of it.
//
// The rows wait in registers while the group sums their squares, so `out` is written and never read back: 13 rows move
// a token, where two dispatches move 17. Only what a row has beyond `held` packs a thread is read again.
#include "common.glsl"
#include "hc_post.glsl"
#include "hc_post_norm.glsl"
#include "norm.glsl"

layout(constant_id = 30) const uint held = 1;

uint column_of(uint turn) { return (turn * threads + gl_LocalInvocationIndex) * width; }

void main() {
  const uint token = group_index() / parts;
  const uint first = group_index() % parts * count;
  if (token >= n_tokens) return;

  vec4 rows[held * count];
  vec4 early_gamma[held];  // only for a lone stream, where latency matters and registers are free
  [[unroll]] for (uint turn = 0; turn < held; ++turn) {
    const uint column = min(column_of(turn), n_embd - width);  // loads stay unconditional, and so overlap
    if (count == 1) early_gamma[turn] = load_gamma(first, column);
    post(token, first, column);
    [[unroll]] for (uint d = 0; d < count; ++d) rows[turn * count + d] = posted[d];
  }
  vec4 squares = vec4(0);
  [[unroll]] for (uint i = 0; i < held * count; ++i) {
    if (column_of(i / count) >= n_embd) continue;
    store_pack(out_, out_element(token, first + i % count, column_of(i / count)), rows[i], width);
    squares[i % count] += dot(rows[i], rows[i]);
  }
  for (uint column = column_of(held); count == 1 && column < n_embd; column += threads * width) {
    post(token, first, column);
    store_pack(out_, out_element(token, first, column), posted[0], width);
    squares.x += dot(posted[0], posted[0]);
  }

  const vec4 scale = inverse_rms(squares, count, n_embd, eps);
  [[unroll]] for (uint i = 0; i < held * count; ++i) {
    const uint column = column_of(i / count);
    if (column >= n_embd) continue;
    const vec4 weight = count == 1 ? early_gamma[i / count] : load_gamma(first + i % count, column);
    store_normed(token, first + i % count, column, rows[i] * scale[i % count] * weight);
  }
  for (uint column = column_of(held); count == 1 && column < n_embd; column += threads * width) {
    const vec4 value = load_pack(out_, out_element(token, first, column), width);
    store_normed(token, first, column, value * scale.x * load_gamma(first, column));
  }
}
