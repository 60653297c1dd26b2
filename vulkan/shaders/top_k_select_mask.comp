#version 460
// top_k_select_mask. A workgroup selects its row's picks and writes the row's tiles straight from its shortlist, so no
// index list reaches memory. Where rows are too few to fill the GPU, several groups each make the same selection and
// write a part of the row: the scores come from the cache, and no group has to wait for another.
#include "common.glsl"
#include "mask_tile.glsl"
#include "selection.glsl"

layout(constant_id = 40) const uint whole_rows = 0;  // a group each; later rows are cut among several

void take_pick(uint index, uint piece, bool live) {
  const uvec4 cells = piece_of(index, piece);
  if (live && wants(cells)) keep(cells);
}

void main() {
  if (group_index() >= n_groups) return;
  const bool is_whole_row = group_index() < whole_rows;
  const uint part = is_whole_row ? 0 : group_index() - whole_rows;
  locate_row(is_whole_row ? group_index() : whole_rows + part / groups_per_row);
  const uint begin = part % groups_per_row * packs_per_group;
  const uint end = is_whole_row ? packs_in_row() : min(begin + packs_per_group, packs_in_row());
  const uint early_extra = first_extra();
  open_tile(begin, end);
  const uvec4 early_pack = read_own_pack();
  select_picks();
  for (uint first = begin; first < end; first += tile_capacity) {
    if (first != begin) {
      barrier();
      open_tile(first, end);
      barrier();
    }
    take_selected_picks(pieces_per_pick);
    keep_extra(early_extra);
    barrier();
    write_tile(early_pack);
  }
}
