// A row of scores, and the integer keys that order them. The includer declares score_row, score_stride3 and choices.

layout(constant_id = 52) const bool packed_scores = false;  // every row is whole, aligned 16-byte packs

// A score is live if it is above −∞.
const uint lowest_live_rank = 0x01000000;

// Orders scores as unsigned integers, with −0 equal to +0. By bits, since drivers may flush subnormals. +∞ takes
// the highest rank, so the NaNs beyond it wrap around, and join the others below −∞.
uint rough_rank_of(uint bits) {
  const uint sign = uint(int(bits) >> 31);
  return (bits ^ (sign & 0x7fffffff)) - sign + 0x807fffff;
}

// The same, with all NaNs equal.
uint rank_of(uint bits) { return max(rough_rank_of(bits), lowest_live_rank - 2); }

uint score_bits(uint index) { return load_int(score_row, along(index, score_stride3)); }

// The rank above, the inverted index below. Keys all differ, and ties go to the lowest index with no further rule.
uint64_t key_of(uint rank, uint index) { return packUint2x32(uvec2(~index, rank)); }
uint64_t key_at(uint index) { return key_of(rank_of(score_bits(index)), index); }
uint index_of(uint64_t key) { return ~uint(key); }

// The threads read the row in rounds, four scores each. This is where one of them lies: a subgroup reads neighbours.
uint index_in(uint round, uint place) {
  const uint thread = gl_LocalInvocationIndex;
  return round * 4 * threads + (packed_scores ? 4 * thread + place : place * threads + thread);
}

bool has_round(uint round) { return index_in(round, 0) < choices; }

// The bits of round `first + later`, which the thread must have. Places past the row's end hold NaN. A constant
// `later` becomes part of the instruction.
uvec4 read_round(uint first, uint later) {
  if (packed_scores) return U32x4(score_row + along(index_in(first, 0), 4) + later * 16 * threads).value;
  uvec4 four;
  [[unroll]] for (uint place = 0; place < 4; ++place) {
    const uint index = index_in(first + later, place);
    four[place] = index < choices ? score_bits(index) : ~0u;
  }
  return four;
}
