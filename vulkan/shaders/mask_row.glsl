// One row of a mask op, and which cells its picks keep. The including shader defines keep() and wants().
#include "bits.glsl"

layout(push_constant) uniform Args {
  uint64_t mask, picks, score, blocks, extra, out_;
  uint n_groups, n_tokens, n_kv, choices, mask_size2, packs_per_group, groups_per_row;
  uint mask_stride0, mask_stride2, picks_stride0, picks_stride1, score_stride0, score_stride1, score_stride2;
  uint extra_stride0, extra_stride1, out_stride0, out_stride1, out_stride2, k;
};

layout(constant_id = 10) const uint out_type = 0;
layout(constant_id = 11) const uint n_head = 1;
layout(constant_id = 12) const uint n_extra = 0;
layout(constant_id = 13) const uint pieces_per_pick = 1;  // a piece is one cell, or four if `packed_blocks`
layout(constant_id = 14) const bool packed_blocks = false;
layout(constant_id = 15) const bool has_blocks = false;
layout(constant_id = 16) const bool has_score = false;
layout(constant_id = 17) const uint mask_size0 = 1;
layout(constant_id = 18) const uint mask_size1 = 1;
layout(constant_id = 19) const uint mask_head_stride = 0;
layout(constant_id = 20) const uint mask_stride3 = 0;
layout(constant_id = 21) const uint picks_stride2 = 0;
layout(constant_id = 22) const uint picks_stride3 = 0;
layout(constant_id = 23) const uint score_stride3 = 0;
layout(constant_id = 24) const uint blocks_stride0 = 0;
layout(constant_id = 25) const uint blocks_stride1 = 0;
layout(constant_id = 26) const uint extra_stride2 = 0;
layout(constant_id = 27) const uint extra_stride3 = 0;
layout(constant_id = 28) const uint out_stride3 = 0;
layout(constant_id = 29) const uint cells_per_pick = 1;
layout(constant_id = 35) const bool one_row = false;  // spares decode the divisions ahead of its first load

const uint cell_size = out_type == type_f16 ? 2 : 4;
const uint minus_infinity = out_type == type_f16 ? 0xfc00 : 0xff800000;
const uint no_cell = ~0u;

// Addresses.
uint64_t mask_row, picks_row, score_row, extra_row, out_row;

// keep() must ignore cells outside the row; wants() is false if it would do nothing.
void keep(uvec4 piece);
bool wants(uvec4 piece);

void locate_row(uint row) {
  if (one_row) {
    mask_row = mask, picks_row = picks, score_row = score, extra_row = extra, out_row = out_;
    return;
  }
  const uint seq = row / n_tokens / n_head;
  const uint head = row / n_tokens % n_head;
  const uint token = row % n_tokens;
  mask_row = mask + cell_size * (along(seq % mask_size0, mask_stride0) + along(head % mask_size1, mask_head_stride) +
                                 along(token % mask_size2, mask_stride2));
  picks_row = picks + 4 * (along(seq, picks_stride0) + along(head, picks_stride1) + along(token, picks_stride2));
  score_row = score + 4 * (along(seq, score_stride0) + along(head, score_stride1) + along(token, score_stride2));
  extra_row = extra + 4 * (along(seq, extra_stride0) + along(head, extra_stride1) + along(token, extra_stride2));
  out_row = out_ + cell_size * (along(seq, out_stride0) + along(head, out_stride1) + along(token, out_stride2));
}

uint load_mask(uint cell) { return load_bits(mask_row + cell_size * along(cell, mask_stride3), cell_size); }

// A scatter overwrites what another thread has filled, and a barrier orders only coherent writes.
layout(buffer_reference, std430, buffer_reference_align = 2) coherent buffer Cell16 { uint16_t value; };
layout(buffer_reference, std430, buffer_reference_align = 4) coherent buffer Cell32 { uint value; };

void store_out(uint cell, uint bits) {
  const uint64_t address = out_row + cell_size * along(cell, out_stride3);
  if (cell_size == 2) {
    Cell16(address).value = uint16_t(bits);
  } else {
    Cell32(address).value = bits;
  }
}

// Copies a piece's cells straight from the mask to the output.
void scatter(uvec4 piece) {
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (piece[i] < n_kv) store_out(piece[i], load_mask(piece[i]));
  }
}

// By its bits, since a driver may assume that floats are finite: not NaN, and not −∞.
bool is_live(uint score_bits) { return (score_bits & 0x7fffffff) <= 0x7f800000 && score_bits != 0xff800000; }

uvec4 lone_cell(uint cell) { return uvec4(cell, no_cell, no_cell, no_cell); }

uvec4 piece_of(uint pick, uint piece) {
  if (packed_blocks) return U32x4(blocks + 4 * (along(pick, blocks_stride0) + 4 * piece)).value;
  return lone_cell(has_blocks ? load_int(blocks, along(pick, blocks_stride0) + along(piece, blocks_stride1)) : pick);
}

uint score_of(uint pick) { return has_score ? load_int(score_row, along(pick, score_stride3)) : 0; }

uint pick_of(uint item) {
  return item < k * pieces_per_pick ? load_int(picks_row, along(item / pieces_per_pick, picks_stride3)) : 0;
}

// This thread's first extra cell, to be fetched well before keep_extra() needs it.
uint first_extra() {
  const uint j = gl_LocalInvocationIndex;
  return j < n_extra ? load_int(extra_row, along(j, extra_stride3)) : no_cell;
}

void keep_extra(uint first) {
  if (first != no_cell) keep(lone_cell(first));
  for (uint j = gl_LocalInvocationIndex + threads; j < n_extra; j += threads) {
    keep(lone_cell(load_int(extra_row, along(j, extra_stride3))));
  }
}

// The workgroup shares out the row's given picks and its extra cells.
void keep_given_picks() {
  const uint early_extra = first_extra();
  uint next = pick_of(gl_LocalInvocationIndex);
  [[dont_unroll]] for (uint item = gl_LocalInvocationIndex; item < k * pieces_per_pick; item += threads) {
    const uint pick = next;
    next = pick_of(item + threads);
    if (pick >= choices) continue;
    // Only the tile that keeps a pick needs its score. Blocks mostly lie in order, so that tile can fetch it early.
    const bool is_likely = wants(lone_cell(pick * cells_per_pick));
    const uint early_score = is_likely ? score_of(pick) : 0;
    const uvec4 piece = piece_of(pick, item % pieces_per_pick);
    if (wants(piece) && is_live(is_likely ? early_score : score_of(pick))) keep(piece);
  }
  keep_extra(early_extra);
}
