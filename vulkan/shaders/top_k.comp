#version 460
// The selection alone, for the unfused chains. A workgroup owns a row.
#include "common.glsl"

layout(push_constant) uniform Args {
  uint64_t score, picks;
  uint n_groups, score_size1, score_size2, choices, k;
  uint score_stride0, score_stride1, score_stride2, score_stride3;
  uint picks_stride0, picks_stride1, picks_stride2, picks_stride3;
};

uint64_t score_row, picks_row;
shared uint written;

#include "selection.glsl"

void main() {
  if (group_index() >= n_groups) return;
  const uint seq = group_index() / score_size2 / score_size1;
  const uint head = group_index() / score_size2 % score_size1;
  const uint token = group_index() % score_size2;
  score_row = score + 4 * (along(seq, score_stride0) + along(head, score_stride1) + along(token, score_stride2));
  picks_row = picks + 4 * (along(seq, picks_stride0) + along(head, picks_stride1) + along(token, picks_stride2));
  if (gl_LocalInvocationIndex == 0) written = 0;
  make_shortlist();
  select_all();
  for (uint slot = gl_LocalInvocationIndex; slot < n_candidates(); slot += threads) {
    const uint64_t key = candidate(slot);
    if (is_pick(key)) U32(picks_row + 4 * along(atomicAdd(written, 1), picks_stride3)).value = index_of(key);
  }
}
