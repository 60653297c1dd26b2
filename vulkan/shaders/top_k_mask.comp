#version 460
// top_k_mask. A workgroup owns one tile of one row, and looks through all the row's picks for cells that fall in it.
//
// Prefill is bound by writing the output. Decode is bound by a chain of dependent loads (pick, then cells, then the
// mask), so a lone row is cut into tiles of one pack a thread, and each thread fetches its mask before it knows whether
// it will need it.
#include "common.glsl"
#include "mask_tile.glsl"

layout(constant_id = 40) const bool one_pack_each = false;

void main() {
  if (group_index() >= n_groups) return;
  const uint thread = gl_LocalInvocationIndex;
  const uint first_pack = group_index() % groups_per_row * packs_per_group;
  locate_row(group_index() / groups_per_row);
  open_tile(first_pack, first_pack + packs_per_group);
  barrier();

  const uvec4 cells = read_pack(thread, one_pack_each && thread < tile_packs ? ~0u : 0);
  keep_given_picks();
  barrier();
  if (!one_pack_each) {
    write_tile();
  } else if (thread < tile_packs) {
    write_pack(thread, cells);
  }
}
