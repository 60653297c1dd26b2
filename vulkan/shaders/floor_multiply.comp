#version 460
// The arithmetic floor: multiply-adds in f32, in enough independent chains to fill every issue slot.
#include "common.glsl"

layout(push_constant) uniform Args {
  uint64_t dst;
  uint rounds;
};

layout(constant_id = 10) const uint per_round = 8;
const uint chains = 8;

void main() {
  const float factor = 1.0 / float(gl_LocalInvocationIndex + 2);
  float sums[chains];
  [[unroll]] for (uint i = 0; i < chains; ++i) sums[i] = float(i);
  for (uint done = 0; done < rounds; ++done) {
    [[unroll]] for (uint i = 0; i < per_round; ++i) sums[i % chains] = fma(sums[i % chains], factor, 1.0);
  }
  float total = 0.0;
  [[unroll]] for (uint i = 0; i < chains; ++i) total += sums[i];
  if (total < 0.0) store(dst, 0, total);  // never, and keeps the compiler from dropping the work
}
