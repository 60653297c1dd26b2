#version 460
// `simple`: a workgroup fills its row with −∞, then scatters the kept cells over it.
#include "common.glsl"
#include "mask_row.glsl"

bool wants(uvec4 piece) { return true; }
void keep(uvec4 piece) { scatter(piece); }

void main() {
  if (group_index() >= n_groups) return;
  locate_row(group_index());
  for (uint cell = gl_LocalInvocationIndex; cell < n_kv; cell += threads) store_out(cell, minus_infinity);
  memoryBarrierBuffer();
  barrier();
  keep_given_picks();
}
