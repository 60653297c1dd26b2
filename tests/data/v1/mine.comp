#version 460
// hc_post_gate with a grid of its own: a thread for each element of the output.

#include "common.glsl"

#pragma fusebench threads 128
#pragma fusebench groups n_tokens * hc * n_embd / threads

// All of these are filled in by name.
layout(push_constant) uniform Operands {
  uint64_t x, residual, gate, comb, out_;
  uint n_tokens, n_embd, hc;
  float scale_in, scale_out;
  uint x_stride0, x_stride1, gate_stride0, gate_stride1;
  uint residual_stride0, residual_stride1, residual_stride2, out_stride0, out_stride1, out_stride2;
  uint comb_stride0, comb_stride1, comb_stride2;
};
layout(constant_id = 10) const bool has_comb = false;

float load_residual(uint token, uint stream, uint column) {
  return load(residual,
              along(token, residual_stride0) + along(stream, residual_stride1) + along(column, residual_stride2));
}

float mixed_residual(uint token, uint stream, uint column) {
  if (!has_comb) return load_residual(token, stream, column);
  float sum = 0.0;
  for (uint source = 0; source < hc; ++source) {
    const uint64_t at = along(token, comb_stride0) + along(source, comb_stride1) + along(stream, comb_stride2);
    sum += load(comb, at) * load_residual(token, source, column);
  }
  return sum;
}

void main() {
  const uint index = group_index() * threads + thread_index();
  const uint token = index / n_embd / hc, stream = index / n_embd % hc, column = index % n_embd;
  if (token >= n_tokens) return;

  const float value = load(x, along(token, x_stride0) + along(column, x_stride1));
  const float gate_value = load(gate, along(token, gate_stride0) + along(stream, gate_stride1));
  const float weight = scale_out * sigmoid(scale_in * gate_value);
  store(out_, along(token, out_stride0) + along(stream, out_stride1) + along(column, out_stride2),
        value * weight + mixed_residual(token, stream, column));
}
