#version 460
// The indexer for many heads and f16 keys, on cooperative matrices.
//
// A workgroup splits one token's heads into f16 halves in shared memory, each head under a scale of its own. The bound
// is on a head's norm, so that is enough. Each subgroup then holds `key_tiles` tiles of keys in registers, straight
// from memory, and takes every head past them. One token is bound by latency, and many by the products.

#include "lightning_indexer.glsl"
#include "f16_split.glsl"

layout(constant_id = 40) const uint key_tiles = 1;

const uint subgroups = threads / subgroup_size;
const uint head_tiles = (n_head + side - 1) / side, padded_heads = head_tiles * side;
const uint steps = head_dim / side;
const uint packs = head_dim / 4, packs_per_lane = (packs + subgroup_size - 1) / subgroup_size;
const uint heads_per_subgroup = padded_heads / subgroups;

// In packs of four. The gap keeps a tile's rows in different banks.
const uint pitch = packs + 2, low_plane = padded_heads * pitch;
shared uvec2 halves[2 * low_plane];
shared vec4 head_units[padded_heads / 4], head_weights[padded_heads / 4];
shared vec4 partial_scores[subgroups * side * side / 4];

layout(buffer_reference, std430, buffer_reference_align = 16) buffer Halves { float16_t values[]; };

uint own_pack(uint i) { return gl_SubgroupInvocationID + i * subgroup_size; }
bool has_pack(uint i) { return packs % subgroup_size == 0 || own_pack(i) < packs; }

// A head past the end repeats the last, with a weight of 0.
void publish_heads(uint token) {
  vec4 rows[heads_per_subgroup][packs_per_lane];
  const uint first = gl_SubgroupID * heads_per_subgroup;
  [[unroll]] for (uint row = 0; row < heads_per_subgroup; ++row) {
    const uint64_t row_at = in_q(token, min(first + row, n_head - 1));
    [[unroll]] for (uint i = 0; i < packs_per_lane; ++i) rows[row][i] = has_pack(i) ? load4(q, row_at + 4 * own_pack(i)) : vec4(0.0);
  }
  const uint own_head = thread_index();
  const float weight = own_head < n_head ? load_weight(token, own_head) : 0.0;

  [[unroll]] for (uint row = 0; row < heads_per_subgroup; ++row) {
    vec4 sizes = vec4(0.0);  // sums bound the largest as maxima would, but do not drop a NaN
    [[unroll]] for (uint i = 0; i < packs_per_lane; ++i) sizes += abs(rows[row][i]);
    const int exponent = max(exponent_of(sizes), top_exponent - 126);
    const uint head = first + row;
    [[unroll]] for (uint i = 0; i < packs_per_lane; ++i) {
      const uvec4 parts = split(rows[row][i] * factor_of(exponent));
      const uint at = head * pitch + own_pack(i);
      if (has_pack(i)) halves[at] = parts.xy, halves[low_plane + at] = parts.zw;
    }
    if (gl_SubgroupInvocationID == 0) head_units[head / 4][head % 4] = power_of_two(exponent - top_exponent);
  }
  if (own_head < padded_heads) head_weights[own_head / 4][own_head % 4] = weight;
}

RightTile held[key_tiles][steps];
Tile sums[key_tiles];  // a row has every `side`th head

void add_heads(uint first_head) {
  Product dots[key_tiles];
  [[unroll]] for (uint tile = 0; tile < key_tiles; ++tile) dots[tile] = zero_product();
  [[unroll]] for (uint i = 0; i < steps; ++i) {
    Left heads;
    coopMatLoad(heads.high, halves, first_head * pitch + i * side / 4, pitch, by_rows);
    coopMatLoad(heads.low, halves, low_plane + first_head * pitch + i * side / 4, pitch, by_rows);
    [[unroll]] for (uint tile = 0; tile < key_tiles; ++tile) multiply_add(dots[tile], heads, held[tile][i]);
  }
  Tile units, factors;
  coopMatLoad(units, head_units, first_head / 4, 0, by_columns);
  coopMatLoad(factors, head_weights, first_head / 4, 0, by_columns);
  [[unroll]] for (uint tile = 0; tile < key_tiles; ++tile) {
    [[unroll]] for (int i = 0; i < units.length(); ++i) {
      sums[tile][i] = fma(factors[i], max(value_of(dots[tile], i) * units[i], 0.0), sums[tile][i]);
    }
  }
}

// A tile that would pass the end is moved back, and stores only what no other does.
uint start_of(uint first_key, uint tile) { return min(first_key + tile * side, n_scores - side); }

void main() {
  const uint group_keys = subgroups * key_tiles * side, key_groups = (n_scores + group_keys - 1) / group_keys;
  const uint token = group_index() % n_tokens, lane = gl_SubgroupInvocationID;
  const uint first_key = group_index() / n_tokens % key_groups * group_keys + gl_SubgroupID * key_tiles * side;
  seq = group_index() / n_tokens / key_groups;
  if (seq >= n_seqs) return;

  float levels[key_tiles];
  [[unroll]] for (uint tile = 0; tile < key_tiles; ++tile) {
    Halves rows = Halves(keys + 2 * in_keys(start_of(first_key, tile)));
    [[unroll]] for (uint i = 0; i < steps; ++i) coopMatLoad(held[tile][i], rows.values, i * side, keys_stride1, by_columns);
    levels[tile] = load_mask(token, start_of(first_key, tile) + lane % side);
    sums[tile] = Tile(0.0);
  }
  publish_heads(token);
  barrier();
  [[dont_unroll]] for (uint first_head = 0; first_head < padded_heads; first_head += side) add_heads(first_head);

  const uint scratch = gl_SubgroupID * side * side / 4;
  [[unroll]] for (uint tile = 0; tile < key_tiles; ++tile) {
    if (tile > 0) subgroupBarrier();
    coopMatStore(sums[tile], partial_scores, scratch, side / 4, by_columns);
    subgroupBarrier();
    vec4 sum = vec4(0.0);
    [[unroll]] for (uint quad = 0; quad < side / 4; ++quad) sum += partial_scores[scratch + lane % side * side / 4 + quad];
    const uint place = start_of(first_key, tile) + lane;
    if (lane < side && place >= first_key + tile * side) store_score(token, place, sum.x + sum.y + (sum.z + sum.w) + levels[tile]);
  }
}
