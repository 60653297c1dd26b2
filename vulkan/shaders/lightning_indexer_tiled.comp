#version 460
// The indexer for many heads or tokens: a matrix product in f32, tiled in registers and fed through shared memory.
//
// A workgroup takes 64 heads, of one token or several, and 128 keys; each thread 8 × 8 of their dot products. It goes
// through them `depth` elements at a time, while the next are on their way. Multiply-adds bound the speed: a thread
// makes 16 for each value that it reads from shared memory.

#include "lightning_indexer.glsl"

layout(constant_id = 40) const uint padded_heads = 4;  // a token's, in whole quads

const uint tile_heads = 64, tile_keys = 128, depth = 16;
const uint tile_tokens = tile_heads / padded_heads;
const uint key_lanes = tile_keys / 8;

// Elements first, so that a thread reads four heads or four keys at once. The gaps keep the lanes that fetched one row
// in different banks. The keys' array later holds the quads' sums.
shared vec4 tile_q[depth * (tile_heads + 2) / 4];
shared vec4 tile_k[depth * (tile_keys + 2) / 4];
shared vec4 tile_weights[tile_heads / 4];

uint in_tile_q(uint element, uint quad) { return element * (tile_heads / 4) + element / 4 * 2 + quad; }
uint in_tile_k(uint element, uint quad) { return element * (tile_keys / 4) + element / 8 * 4 + quad; }

// A thread fetches four elements of two heads and eight of two keys. The cache serves one line at a time, so
// neighbours take the same row.
uint fetched_head(uint i) { return thread_index() / 4 + i * (tile_heads / 2); }
uint fetched_key(uint i) { return thread_index() / 2 + i * (tile_keys / 2); }

uint first_token, first_key;
uint64_t q_at[2], key_at[2];
vec4 next_q[2];
Fetched next_k[2];
vec4 dots[8][2];  // by head, and by quad of keys

void fetch(uint first) {
  [[unroll]] for (uint i = 0; i < 2; ++i) {
    next_q[i] = load4(q, q_at[i] + first);
    next_k[i] = fetch_octet(key_at[i] + first);
  }
}

void publish() {
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    const uint head = fetched_head(0), first = in_tile_q(thread_index() % 4 * 4, head / 4);
    tile_q[first + in_tile_q(i % 4, i / 4 * tile_heads / 8)][head % 4] = next_q[i / 4][i % 4];
  }
  [[unroll]] for (uint i = 0; i < 16; ++i) {
    const uint key = fetched_key(0), first = in_tile_k(thread_index() % 2 * 8, key / 4);
    tile_k[first + in_tile_k(i % 8, i / 8 * tile_keys / 8)][key % 4] = octet_of(next_k[i / 8])[i / 4 % 2][i % 4];
  }
}

// Neighbouring lanes share their keys, and the next but one their heads: shared memory then serves both at once.
uint head_quad(uint i) { return (thread_index() / (2 * key_lanes) * 2 + thread_index() % 2) * 2 + i; }
uint key_quad(uint i) { return thread_index() / 2 % key_lanes + i * key_lanes; }

void multiply() {
  [[unroll]] for (uint element = 0; element < depth; ++element) {
    const mat2x4 heads = mat2x4(tile_q[in_tile_q(element, head_quad(0))], tile_q[in_tile_q(element, head_quad(1))]);
    const mat2x4 own_keys = mat2x4(tile_k[in_tile_k(element, key_quad(0))], tile_k[in_tile_k(element, key_quad(1))]);
    // To and fro, so that each multiply-add shares an operand with the one before.
    [[unroll]] for (uint i = 0; i < 64; ++i) {
      const uint head = i / 8, key = head % 2 == 0 ? i % 8 : 7 - i % 8;
      dots[head][key / 4][key % 4] = fma(heads[head / 4][head % 4], own_keys[key / 4][key % 4], dots[head][key / 4][key % 4]);
    }
  }
}

void publish_quad_sums() {
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const vec4 quad_weights = tile_weights[head_quad(i / 2)];
    vec4 sum = vec4(0.0);
    [[unroll]] for (uint head = 0; head < 4; ++head) sum = fma(vec4(quad_weights[head]), max(dots[i / 2 * 4 + head][i % 2], 0.0), sum);
    tile_k[in_tile_k(head_quad(i / 2), key_quad(i % 2))] = sum;
  }
}

void main() {
  const uint token_groups = (n_tokens + tile_tokens - 1) / tile_tokens, key_groups = (n_scores + tile_keys - 1) / tile_keys;
  first_token = group_index() % token_groups * tile_tokens;
  first_key = group_index() / token_groups % key_groups * tile_keys;
  seq = group_index() / token_groups / key_groups;
  if (seq >= n_seqs) return;

  // A head past the end repeats the token's last, with a weight of 0.
  [[unroll]] for (uint i = 0; i < 2; ++i) {
    const uint token = min(first_token + fetched_head(i) / padded_heads, n_tokens - 1), head = fetched_head(i) % padded_heads;
    q_at[i] = in_q(token, min(head, n_head - 1)) + thread_index() % 4 * 4;
    key_at[i] = in_keys(first_key + fetched_key(i)) + thread_index() % 2 * 8;
  }
  fetch(0);
  const uint row = thread_index() % tile_heads, head = row % padded_heads;
  const float weight = head < n_head ? load_weight(min(first_token + row / padded_heads, n_tokens - 1), head) : 0.0;
  if (thread_index() < tile_heads) tile_weights[row / 4][row % 4] = weight;

  [[unroll]] for (uint i = 0; i < 16; ++i) dots[i / 2][i % 2] = vec4(0.0);
  const uint place = first_key + thread_index();
  float levels[tile_tokens];
  // There are registers to spare for one token's mask alone.
  if (tile_tokens == 1) levels[0] = load_mask(first_token, min(place, n_scores - 1));
  [[dont_unroll]] for (uint first = depth; first <= head_dim; first += depth) {
    publish();
    barrier();
    if (first < head_dim) fetch(first);
    multiply();
    barrier();
  }

  publish_quad_sums();
  [[unroll]] for (uint i = 0; i < tile_tokens; ++i) {
    if (tile_tokens > 1) levels[i] = load_mask(min(first_token + i, n_tokens - 1), min(place, n_scores - 1));
  }
  barrier();
  [[unroll]] for (uint i = 0; i < tile_tokens; ++i) {
    float sum = 0.0;
    [[unroll]] for (uint quad = 0; quad < padded_heads / 4; ++quad) {
      sum += tile_k[in_tile_k(i * padded_heads / 4 + quad, thread_index() / 4)][thread_index() % 4];
    }
    if (first_token + i < n_tokens && place < n_scores) store_score(first_token + i, place, sum + levels[i]);
  }
}
