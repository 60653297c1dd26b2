#version 460
// The delta net for many tokens: the recurrence in f32, fed through shared memory. It writes the last state alone.
//
// A workgroup takes a tile of as many tokens as it has teams. Each team fetches and prepares one of them for all,
// while the tile before is walked. Instructions and shuffles bound the speed: four of the first for each state and
// token, and two rounds of the second for each row.

#include "delta_net.glsl"

const uint tile = threads / lanes;
const uint group_rows = tile * rows;
const uint values_per_lane = (group_rows + lanes - 1) / lanes;
const uint decay_packs = per_channel ? lanes * packs : 1;

shared vec4 tile_q[tile][lanes * packs];
shared vec4 tile_k[tile][lanes * packs];
shared vec4 tile_decays[tile][decay_packs];
shared float tile_v[tile][group_rows];
shared vec2 tile_gates[tile];  // a scalar decay, and beta

uint team, group_first_row;
float next_v[values_per_lane];

// Loads past an end are clamped to it, and their results dropped.
void fetch_tile(uint first_token) {
  const uint token = min(first_token + team, n_tokens - 1);
  fetch(token);
  [[unroll]] for (uint i = 0; i < values_per_lane; ++i) next_v[i] = load(v, in_v(token, min(group_first_row + i * lanes + lane, head_dim - 1)));
}

// A token past the end changes nothing.
void publish(bool is_real) {
  prepare();
  [[unroll]] for (uint pack = 0; pack < packs; ++pack) {
    tile_q[team][pack * lanes + lane] = next_q[pack];
    tile_k[team][pack * lanes + lane] = next_k[pack];
    if (per_channel) tile_decays[team][pack * lanes + lane] = is_real ? next_g[pack] : vec4(1.0);
  }
  [[unroll]] for (uint i = 0; i < values_per_lane; ++i) {
    if (i * lanes + lane < group_rows) tile_v[team][i * lanes + lane] = next_v[i];
  }
  if (lane == 0) tile_gates[team] = is_real ? vec2(next_g[0].x, next_beta) : vec2(1.0, 0.0);
}

void take(uint token) {
  [[unroll]] for (uint pack = 0; pack < packs; ++pack) {
    token_q[pack] = tile_q[token][pack * lanes + lane];
    token_k[pack] = tile_k[token][pack * lanes + lane];
    token_decay[pack] = per_channel ? tile_decays[token][pack * lanes + lane] : vec4(tile_gates[token].x);
  }
  [[unroll]] for (uint row = 0; row < rows; ++row) token_v[row] = tile_v[token][team * rows + row];
  token_beta = tile_gates[token].y;
}

void main() {
  const uint groups_per_head = (head_dim + group_rows - 1) / group_rows;
  group_first_row = group_index() % groups_per_head * group_rows;
  head = group_index() / groups_per_head % n_head, seq = group_index() / groups_per_head / n_head;
  team = thread_index() / lanes, lane = thread_index() % lanes;
  first_row = group_first_row + team * rows;
  if (seq >= n_seqs) return;

  fetch_tile(0);
  load_states();
  for (uint first_token = 0; first_token < n_tokens; first_token += tile) {
    publish(first_token + team < n_tokens);
    fetch_tile(first_token + tile);
    barrier();
    // With no branch or store in between, one token's output is summed beside the next one's arithmetic.
    float results[tile];
    [[unroll]] for (uint token = 0; token < tile; ++token) {
      take(token);
      results[token] = walk();
    }
    barrier();
    // Every lane has the results of row lane % rows, so the lanes share out the tokens.
    const uint lane_groups = lanes / rows;
    [[unroll]] for (uint first = 0; first < tile; first += lane_groups) {
      float result = results[first];
      [[unroll]] for (uint i = 1; i < min(lane_groups, tile); ++i) result = lane / rows == i ? results[first + i] : result;
      const uint token = first + lane / rows;
      if (token < tile && first_token + token < n_tokens && first_row < head_dim) {
        store(out_, in_out(first_token + token, first_row + lane % rows), result);
      }
    }
  }
  if (first_row < head_dim) store_states(0);
}
