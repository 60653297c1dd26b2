#version 460
// hc_comb: a softmax, and Sinkhorn's iteration on a 4 × 4 matrix. A thread takes a token.
//
// The 39 steps follow one another, so their latency bounds it. The matrix is kept as it is, with a divisor for each
// source and one for each destination. A step is then four multiply-adds and a reciprocal deep, with no shuffle.

#include "common.glsl"

layout(push_constant) uniform Operands {
  uint64_t mixes, scale, base, comb;
  uint n_tokens;
  float eps;
};

layout(constant_id = 10) const uint mixes_stride0 = 0;
layout(constant_id = 11) const uint mixes_stride1 = 0;
layout(constant_id = 12) const uint scale_stride0 = 0;
layout(constant_id = 13) const uint base_stride0 = 0;
layout(constant_id = 14) const uint comb_stride0 = 0;
layout(constant_id = 15) const uint comb_stride1 = 0;
layout(constant_id = 16) const uint comb_stride2 = 0;
layout(constant_id = 17) const uint n_iter = 1;
layout(constant_id = 18) const bool is_packed = false;  // a source's four entries move at once

const uint first_mix = 8, own_scale = 2;

// Vulkan leaves division by more than 2^126 undefined. Only a large eps leads there, and the result is then 0.
// The cap is on the term that is known early, which keeps it out of the chain of steps.
vec4 next_divisors(vec4 divisors, mat4 entries, vec4 others) {
  vec4 sums = min(divisors * eps, 4e37);
  [[unroll]] for (uint i = 0; i < 4; ++i) sums = fma(entries[i], vec4(others[i]), sums);
  return sums;
}

vec4 load_source(uint64_t tensor, uint64_t row, const uint stride, uint source) {
  if (is_packed) return load4(tensor, row + first_mix + 4 * source);
  vec4 values;
  [[unroll]] for (uint i = 0; i < 4; ++i) values[i] = load(tensor, row + along(first_mix + 4 * source + i, stride));
  return values;
}

void main() {
  const uint token = group_index() * threads + thread_index();
  if (token >= n_tokens) return;

  mat4 by_source;
  const float factor = load(scale, along(own_scale, scale_stride0));
  [[unroll]] for (uint source = 0; source < 4; ++source) {
    const vec4 mixed = load_source(mixes, along(token, mixes_stride0), mixes_stride1, source);
    by_source[source] = fma(mixed, vec4(factor), load_source(base, 0, base_stride0, source));
  }
  [[unroll]] for (uint source = 0; source < 4; ++source) {
    const vec4 logits = by_source[source];
    const vec4 terms = exp(logits - max(max(logits.x, logits.y), max(logits.z, logits.w)));
    by_source[source] = terms / ((terms.x + terms.y) + (terms.z + terms.w)) + min(eps, 1e37);
  }

  vec4 sources = vec4(1.0), destinations = next_divisors(vec4(1.0), by_source, sources);
  for (uint iteration = 1; iteration < n_iter; ++iteration) {
    sources = next_divisors(sources, transpose(by_source), 1.0 / destinations);
    destinations = next_divisors(destinations, by_source, 1.0 / sources);
  }
  [[unroll]] for (uint source = 0; source < 4; ++source) {
    const uint64_t row = along(token, comb_stride0) + along(source, comb_stride1);
    const vec4 entries = by_source[source] / sources[source] / destinations;
    if (is_packed) store4(comb, row, entries);
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      if (!is_packed) store(comb, row + along(i, comb_stride2), entries[i]);
    }
  }
}
