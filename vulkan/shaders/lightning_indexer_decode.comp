#version 460
// The indexer for a few heads, and at any shape and stride.
//
// A team of `lanes` lanes holds `rows` keys in registers, each lane `octets` groups of eight elements of every one, and
// takes one token's heads past them. It is bound by two dependent loads (cells, then the keys) and by the keys' bytes.

#include "lightning_indexer.glsl"

layout(constant_id = 40) const uint lanes = 1;
layout(constant_id = 41) const uint rows = 1;
layout(constant_id = 42) const uint octets = 1;
layout(constant_id = 43) const bool is_packed = false;  // whole octets move at once, and fill the lanes

uint lane;

#include "row_sums.glsl"

uint column_of(uint octet) { return (octet * lanes + lane) * 8; }

// Columns past the end read as 0.
mat2x4 load_each(uint64_t tensor, const uint type, uint64_t row, const uint stride, uint octet) {
  mat2x4 values = mat2x4(0.0);
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    const uint64_t at = row + along(column_of(octet) + i, stride);
    if (column_of(octet) + i < head_dim) values[i / 4][i % 4] = type == type_f16 ? load_half(tensor, at) : load(tensor, at);
  }
  return values;
}

mat2x4 load_key(uint64_t row, uint octet) {
  return is_packed ? octet_of(fetch_octet(row + column_of(octet))) : load_each(keys, keys_type, row, keys_stride2, octet);
}

mat2x4 load_query(uint64_t row, uint octet) {
  if (!is_packed) return load_each(q, type_f32, row, q_stride3, octet);
  return mat2x4(load4(q, row + column_of(octet)), load4(q, row + column_of(octet) + 4));
}

void main() {
  const uint group_keys = threads / lanes * rows, groups_per_token = (n_scores + group_keys - 1) / group_keys;
  const uint first = group_index() % groups_per_token * group_keys + thread_index() / lanes * rows;
  const uint token = group_index() / groups_per_token % n_tokens;
  seq = group_index() / groups_per_token / n_tokens, lane = thread_index() % lanes;
  if (seq >= n_seqs) return;

  uint64_t key_rows[rows];
  mat2x4 held[rows][octets];
  [[unroll]] for (uint row = 0; row < rows; ++row) key_rows[row] = in_keys(first + row);
  [[unroll]] for (uint i = 0; i < rows * octets; ++i) held[i / octets][i % octets] = load_key(key_rows[i / octets], i % octets);
  const bool is_writer = lane < rows && first + lane < n_scores;
  const float level = is_writer ? load_mask(token, first + lane) : 0.0;

  float sum = 0.0;
  for (uint head = 0; head < n_head; ++head) {
    float dots[rows];
    [[unroll]] for (uint row = 0; row < rows; ++row) dots[row] = 0.0;
    [[unroll]] for (uint octet = 0; octet < octets; ++octet) {
      const mat2x4 query = load_query(in_q(token, head), octet);
      [[unroll]] for (uint row = 0; row < rows; ++row) {
        dots[row] = add_dot(add_dot(dots[row], query[0], held[row][octet][0]), query[1], held[row][octet][1]);
      }
    }
    sum = fma(load_weight(token, head), max(row_sums(dots), 0.0), sum);
  }
  if (is_writer) store_score(token, first + lane, sum + level);
}
