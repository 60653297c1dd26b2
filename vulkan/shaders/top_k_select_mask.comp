#version 460
// top_k_select_mask. A workgroup selects its row's picks and writes the row's tiles straight from its shortlist, so no
// index list reaches memory. Where rows are too few to fill the GPU, several groups each make the same selection and
// write a part of the row: the scores come from the cache, and no group has to wait for another.
#include "common.glsl"
#include "mask_tile.glsl"
#include "selection.glsl"

layout(constant_id = 40) const uint whole_rows = 0;  // a group each; later rows are cut among several

// An item is one piece of one candidate.
void keep_picks(bool has_early, uvec4 early_piece) {
  [[dont_unroll]] for (uint item = gl_LocalInvocationIndex; item / pieces_per_pick < n_candidates(); item += threads) {
    const uint64_t key = candidate(item / pieces_per_pick);
    if (!is_pick(key)) continue;
    const uvec4 piece = has_early && item < threads ? early_piece : piece_of(index_of(key), item % pieces_per_pick);
    if (wants(piece)) keep(piece);
  }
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
  make_shortlist();
  // Where a likely pick's cells are one load, they arrive during the selection.
  const bool has_early = has_blocks && pieces_per_pick == 1 && has_shortlist();
  const bool has_likely = has_early && gl_LocalInvocationIndex < n_candidates();
  const uvec4 early_piece = has_likely ? piece_of(index_of(candidate(gl_LocalInvocationIndex)), 0) : uvec4(0);
  select_live();
  if (pieces_per_pick > 1) drop_the_rest();
  for (uint first = begin; first < end; first += tile_capacity) {
    if (first != begin) {
      barrier();
      open_tile(first, end);
      barrier();
    }
    keep_picks(has_early, early_piece);
    keep_extra(early_extra);
    barrier();
    write_tile(early_pack);
    if (one_pack_each) return;
  }
}
