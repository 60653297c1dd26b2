// The gated post of one pack of columns, shared by the shaders with and without the norm.
#include "pack.glsl"

layout(push_constant) uniform Args {
  uint64_t x, residual, gate, comb, out_, gamma, normed;
  uint n_tokens;
  float scale_in, scale_out, eps;
};

layout(constant_id = 10) const uint width = 1;  // columns in a pack: 4, or 1 for any strides
layout(constant_id = 11) const uint count = 1;  // streams that a thread takes: 1, or all
layout(constant_id = 12) const uint n_streams = 1;
layout(constant_id = 13) const uint n_embd = 1;
layout(constant_id = 14) const bool gated = false;  // otherwise `gate` already holds the weights
layout(constant_id = 15) const bool has_comb = false;
layout(constant_id = 16) const uint x_stride0 = 0;
layout(constant_id = 17) const uint x_stride1 = 0;
layout(constant_id = 18) const uint residual_stride0 = 0;
layout(constant_id = 19) const uint residual_stride1 = 0;
layout(constant_id = 20) const uint residual_stride2 = 0;
layout(constant_id = 21) const uint gate_stride0 = 0;
layout(constant_id = 22) const uint gate_stride1 = 0;
layout(constant_id = 23) const uint comb_stride0 = 0;
layout(constant_id = 24) const uint comb_stride1 = 0;
layout(constant_id = 25) const uint comb_stride2 = 0;
layout(constant_id = 26) const uint out_stride0 = 0;
layout(constant_id = 27) const uint out_stride1 = 0;
layout(constant_id = 28) const uint out_stride2 = 0;

const uint packs_per_row = n_embd / width;
const uint parts = n_streams / count;

vec4 posted[count];

vec4 load_residual(uint token, uint stream, uint column) {
  return load_pack(residual, along(token, residual_stride0) + along(stream, residual_stride1) +
                                 along(column, residual_stride2), width);
}

uint64_t out_element(uint token, uint stream, uint column) {
  return along(token, out_stride0) + along(stream, out_stride1) + along(column, out_stride2);
}

// Fills `posted` with `count` streams from `first` on. Nothing is stored, so every load can be in flight at once.
void post(uint token, uint first, uint column) {
  const vec4 update = load_pack(x, along(token, x_stride0) + along(column, x_stride1), width);
  float weights[count];
  [[unroll]] for (uint d = 0; d < count; ++d) {
    weights[d] = load(gate, along(token, gate_stride0) + along(first + d, gate_stride1));
    posted[d] = has_comb ? vec4(0) : load_residual(token, first + d, column);
  }
  for (uint source = 0; source < (has_comb ? n_streams : 0); ++source) {
    const vec4 stream = load_residual(token, source, column);
    const uint64_t shares = along(token, comb_stride0) + along(source, comb_stride1);
    [[unroll]] for (uint d = 0; d < count; ++d) {
      posted[d] += stream * load(comb, shares + along(first + d, comb_stride2));
    }
  }
  [[unroll]] for (uint d = 0; d < count; ++d) {
    posted[d] += update * (gated ? scale_out * sigmoid(scale_in * weights[d]) : weights[d]);
  }
}
