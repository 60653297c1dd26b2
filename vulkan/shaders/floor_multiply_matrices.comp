#version 460
// The arithmetic floor with cooperative matrices: f16 products, in enough independent chains to fill the tensor cores.
#include "common.glsl"
#include "f16_split.glsl"

layout(push_constant) uniform Args {
  uint64_t dst;
  uint rounds;
};

layout(constant_id = 10) const uint chains = 1;

void main() {
  const float16_t factor = float16_t(gl_SubgroupID);
  Tile sums[chains];
  [[unroll]] for (uint i = 0; i < chains; ++i) sums[i] = Tile(float(i));
  for (uint done = 0; done < rounds; ++done) {
    [[unroll]] for (uint i = 0; i < chains; ++i) sums[i] = coopMatMulAdd(LeftTile(factor), RightTile(factor), sums[i]);
  }
  [[unroll]] for (uint i = 1; i < chains; ++i) sums[0] += sums[i];
  float total = 0.0;
  [[unroll]] for (int i = 0; i < sums[0].length(); ++i) total += sums[0][i];
  if (total < 0.0) store(dst, 0, total);  // never, and keeps the compiler from dropping the work
}
