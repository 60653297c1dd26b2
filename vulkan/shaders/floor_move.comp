#version 460
// The memory floor: it reads and writes as many bytes as an op must, in order, and does nothing else.
#include "common.glsl"
#include "pack.glsl"

layout(push_constant) uniform Args {
  uint64_t src, dst;
  uint reads, writes;  // in packs
};

layout(constant_id = 10) const uint packs = 1;  // for each thread
layout(constant_id = 11) const uint width = 4;  // of a pack, in floats
// A small grid ends sooner if its stores need not wait for its loads.
layout(constant_id = 12) const bool stores_wait = true;
// For each thread, so that fewer writes than reads are spread over the whole grid.
layout(constant_id = 13) const uint writes_each = 1;

void main() {
  const uint first = group_index() * threads * packs + gl_LocalInvocationIndex;
  vec4 values[packs];
  [[unroll]] for (uint i = 0; i < packs; ++i) {
    const uint pack = first + i * threads;
    if (!stores_wait && pack < writes) store_pack(dst, along(pack, width), vec4(1), width);
    values[i] = pack < reads ? load_pack(src, along(pack, width), width) : vec4(1);
  }
  [[unroll]] for (uint i = 0; i < packs; ++i) {
    const uint pack = (group_index() * writes_each + i) * threads + gl_LocalInvocationIndex;
    if (stores_wait && i < writes_each && pack < writes) {
      store_pack(dst, along(pack, width), values[i], width);
    } else if (dot(values[i], vec4(1)) == 12345.0) {
      store(dst, 0, 0.0);  // all but never happens, and keeps the compiler from dropping the load
    }
  }
}
