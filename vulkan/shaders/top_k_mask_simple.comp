#version 460
// `simple`: a workgroup fills its row with −∞, 16 bytes at a time if it can, then scatters the kept cells over it.
#include "common.glsl"
#include "mask_row.glsl"

layout(constant_id = 31) const bool whole_packs = false;

layout(buffer_reference, std430, buffer_reference_align = 16) coherent buffer CellPack { uvec4 value; };

bool wants(uvec4 piece) { return true; }
void keep(uvec4 piece) { scatter(piece); }

void main() {
  if (group_index() >= n_groups) return;
  locate_row(group_index());
  const uint cells = whole_packs ? 16 / cell_size : 1;
  const uint word = cell_size == 2 ? minus_infinity * 0x10001 : minus_infinity;
  for (uint cell = gl_LocalInvocationIndex * cells; cell < n_kv; cell += threads * cells) {
    if (whole_packs) {
      CellPack(out_row + along(cell, cell_size)).value = uvec4(word);
    } else {
      store_out(cell, minus_infinity);
    }
  }
  memoryBarrierBuffer();
  barrier();
  keep_given_picks();
}
