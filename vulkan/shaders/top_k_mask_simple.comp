#version 460
// `simple`: a workgroup fills its row with −∞, then scatters the kept cells over it.
#include "common.glsl"
#include "mask_row.glsl"

void keep(uint cell) {
  if (cell < n_kv) store_out(cell, load_mask(cell));
}

void main() {
  if (group_index() >= n_groups) return;
  locate_row(group_index());
  for (uint cell = gl_LocalInvocationIndex; cell < n_kv; cell += threads) store_out(cell, minus_infinity);
  memoryBarrierBuffer();
  barrier();
  keep_given_picks();
}
