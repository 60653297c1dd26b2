#version 460
// For `selftest`: top_k_mask with a thread for each row, and with the mistake that `fault` picks.
#include "common.glsl"
#include "mask_row.glsl"

layout(constant_id = 40) const uint fault = 0;
const uint dead_picks_kept = 1, consecutive_blocks = 2;

bool wants(uvec4 piece) { return true; }
void keep(uvec4 piece) { scatter(piece); }

void main() {
  if (group_index() >= n_groups || gl_LocalInvocationIndex > 0) return;
  locate_row(group_index());
  for (uint cell = 0; cell < n_kv; ++cell) store_out(cell, minus_infinity);
  for (uint j = 0; j < n_extra; ++j) keep(lone_cell(load_int(extra_row, along(j, extra_stride3))));
  for (uint j = 0; j < k; ++j) {
    const uint pick = load_int(picks_row, along(j, picks_stride3));
    if (pick >= choices) continue;
    if (has_score && fault != dead_picks_kept && !is_live(score_of(pick))) continue;
    for (uint piece = 0; piece < pieces_per_pick; ++piece) {
      if (fault == consecutive_blocks && has_blocks) {
        const uint cells = packed_blocks ? 4 : 1;
        for (uint i = 0; i < cells; ++i) keep(lone_cell((pick * pieces_per_pick + piece) * cells + i));
      } else {
        keep(piece_of(pick, piece));
      }
    }
  }
}
