// What the indexer's shaders share: their operands, and how they read a key.

#include "common.glsl"
#include "layer_math.glsl"

layout(push_constant) uniform Operands {
  uint64_t q, keys, weights, mask, cells, score;
  uint n_seqs, n_tokens, n_scores;
  uint q_stride0, keys_stride0, weights_stride0, mask_stride0, mask_stride1, score_stride0, score_stride1;
};

layout(constant_id = 10) const uint n_head = 1;
layout(constant_id = 11) const uint head_dim = 1;
layout(constant_id = 12) const uint keys_type = 0;
layout(constant_id = 13) const bool has_cells = false;

layout(constant_id = 20) const uint q_stride1 = 0;
layout(constant_id = 21) const uint q_stride2 = 0;
layout(constant_id = 22) const uint q_stride3 = 0;
layout(constant_id = 23) const uint keys_stride1 = 0;
layout(constant_id = 24) const uint keys_stride2 = 0;
layout(constant_id = 25) const uint weights_stride1 = 0;
layout(constant_id = 26) const uint weights_stride2 = 0;
layout(constant_id = 27) const uint mask_stride2 = 0;
layout(constant_id = 28) const uint cells_stride0 = 0;
layout(constant_id = 29) const uint score_stride2 = 0;

uint seq;

// Places past the end are clamped to it, and their results dropped.
uint64_t in_keys(uint place) {
  const uint clamped = min(place, n_scores - 1);
  const uint row = has_cells ? uint(load_int(cells, along(clamped, cells_stride0))) : clamped;
  return along(seq, keys_stride0) + along(row, keys_stride1);
}

uint64_t in_q(uint token, uint head) { return along(seq, q_stride0) + along(token, q_stride1) + along(head, q_stride2); }

// Eight neighbours. An f16 key's stay packed in `first` until octet_of() is asked for them.
struct Fetched {
  uvec4 first, second;
};

Fetched fetch_octet(uint64_t element) {
  if (keys_type == type_f16) return Fetched(U32x4(keys + 2 * element).value, uvec4(0));
  return Fetched(U32x4(keys + 4 * element).value, U32x4(keys + 4 * element + 16).value);
}

mat2x4 octet_of(Fetched bits) {
  if (keys_type != type_f16) return mat2x4(uintBitsToFloat(bits.first), uintBitsToFloat(bits.second));
  const uvec4 pairs = bits.first;
  return mat2x4(unpackHalf2x16(pairs.x), unpackHalf2x16(pairs.y), unpackHalf2x16(pairs.z), unpackHalf2x16(pairs.w));
}

float load_weight(uint token, uint head) {
  return load(weights, along(seq, weights_stride0) + along(token, weights_stride1) + along(head, weights_stride2));
}

float load_mask(uint token, uint place) {
  return load_half(mask, along(seq, mask_stride0) + along(token, mask_stride1) + along(place, mask_stride2));
}

void store_score(uint token, uint place, float value) {
  store(score, along(seq, score_stride0) + along(token, score_stride1) + along(place, score_stride2), value);
}
