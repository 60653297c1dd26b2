#version 460
// Reads a large buffer, to push everything else out of the L2.
#include "common.glsl"

layout(push_constant) uniform Args {
  uint64_t src;
  uint src_size0;
};

void main() {
  const uint element = (group_index() * threads + gl_LocalInvocationIndex) * 4;
  if (element >= src_size0) return;
  // A store that all but never happens, or the compiler would drop the load.
  if (load4(src, element) == vec4(1, 2, 3, 4)) store(src, element, 0);
}
