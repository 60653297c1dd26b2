#version 460
// hc_post_gate, and hc_post, which is the same shader given ready weights.
//
// A thread owns 16 bytes of one token's row in all four streams, so x and the residual are each read once, and memory
// bandwidth alone bounds prefill. At decode a thread takes a single stream, to spread the token over more of the GPU.
// Specialised to one column of one stream, this is `simple`.
#include "common.glsl"
#include "hc_post.glsl"

void main() {
  const uint thread = group_index() * threads + gl_LocalInvocationIndex;
  const uint row = thread / packs_per_row;
  const uint column = thread % packs_per_row * width;
  const uint token = row / parts;
  const uint first = row % parts * count;
  if (token >= n_tokens) return;

  post(token, first, column);
  [[unroll]] for (uint d = 0; d < count; ++d) store_pack(out_, out_element(token, first + d, column), posted[d], width);
}
