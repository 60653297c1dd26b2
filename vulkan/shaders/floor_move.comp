#version 460
// The memory floor: it reads and writes as many bytes as an op must, in order, and does nothing else.
#include "common.glsl"

layout(push_constant) uniform Args {
  uint64_t src, dst;
  uint reads, writes;  // in 16-byte packs
};

layout(constant_id = 10) const uint packs = 1;
// A small grid ends sooner if its stores need not wait for its loads.
layout(constant_id = 11) const bool stores_wait = true;

void main() {
  const uint first = group_index() * threads * packs + gl_LocalInvocationIndex;
  uvec4 values[packs];
  [[unroll]] for (uint i = 0; i < packs; ++i) {
    const uint pack = first + i * threads;
    values[i] = pack < reads ? U32x4(src + along(pack, 16)).value : uvec4(1);
  }
  [[unroll]] for (uint i = 0; i < packs; ++i) {
    const uint pack = first + i * threads;
    if (pack < writes) U32x4(dst + along(pack, 16)).value = stores_wait ? values[i] : uvec4(1);
    // All but never true, and keeps the compiler from dropping the load.
    if ((!stores_wait || pack >= writes) && values[i] == uvec4(1, 2, 3, 4)) U32(dst).value = 0;
  }
}
