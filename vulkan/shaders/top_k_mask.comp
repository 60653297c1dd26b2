#version 460
// top_k_mask. A workgroup owns one tile of one row, and looks through all the row's picks for cells that fall in it.
//
// Prefill is bound by writing the output. Decode is bound by a chain of dependent loads (pick, then cells, then the
// mask), so a lone row is cut into tiles of one pack a thread, and each thread fetches its mask before it knows whether
// it will need it.
#include "common.glsl"
#include "mask_tile.glsl"

void main() {
  if (group_index() >= n_groups) return;
  const uint first_pack = (one_row ? group_index() : group_index() % groups_per_row) * packs_per_group;
  locate_row(group_index() / groups_per_row);
  open_tile(first_pack, first_pack + packs_per_group);
  barrier();

  const uvec4 early_pack = read_own_pack();
  keep_given_picks();
  barrier();
  write_tile(early_pack);
}
