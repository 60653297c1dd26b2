// A row of scores, and the integer keys that order them. The includer declares score_row, score_stride3 and choices.

layout(constant_id = 52) const bool packed_scores = false;  // every row is whole, aligned 16-byte packs

const uint rank_of_minus_infinity = 0x007fffff;
const uint batch_size = 16;

// Orders scores as unsigned integers, with NaN lowest and −0 equal to +0. By bits, since drivers may flush subnormals.
uint rank_of(uint bits) {
  const uint magnitude = bits & 0x7fffffff;
  return magnitude > 0x7f800000 ? 0 : bits > 0x80000000 ? ~bits : bits | 0x80000000;
}

uint score_bits(uint index) { return load_int(score_row, along(index, score_stride3)); }

// The rank above, the inverted index below. Keys all differ, and ties go to the lowest index with no further rule.
uint64_t key_of(uint index) { return packUint2x32(uvec2(~index, rank_of(score_bits(index)))); }

// Where this thread's score lies, in the batch that starts at `first`. Either way, a subgroup reads neighbours.
uint index_in(uint first, uint place) {
  const uint thread = gl_LocalInvocationIndex;
  return first + (packed_scores ? (place / 4 * threads + thread) * 4 + place % 4 : place * threads + thread);
}

// Places past the end get the lowest rank.
void load_ranks(uint first, out uint ranks[batch_size]) {
  uvec4 packs[batch_size / 4];
  [[unroll]] for (uint j = 0; j < batch_size / 4; ++j) {
    const uint index = index_in(first, 4 * j);
    packs[j] = uvec4(~0u);
    if (packed_scores) {
      if (index < choices) packs[j] = U32x4(score_row + along(index, 4)).value;
    } else {
      [[unroll]] for (uint i = 0; i < 4; ++i) {
        if (index + i * threads < choices) packs[j][i] = score_bits(index + i * threads);
      }
    }
  }
  [[unroll]] for (uint place = 0; place < batch_size; ++place) ranks[place] = rank_of(packs[place / 4][place % 4]);
}
