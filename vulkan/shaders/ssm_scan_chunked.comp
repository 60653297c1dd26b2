#version 460
// The scan for many tokens: chunks of one tile's side, as split products on cooperative matrices (Mamba-2's SSD form).
//
// With Z the state before a chunk, and W[t,s] what is left at token t of token s's step:
//   y[t] = W[t,start] · Z·C[t]  +  Σ_{s≤t} W[t,s] · (C[t]·B[s]) · x[s]
//   Z    ← W[last,start] · Z    +  Σ_s W[last,s] · x[s] ⊗ B[s]
//
// A workgroup owns some channels of one head of one sequence. NVIDIA's 48 KiB hold one chunk, so it works in two turns.
// First the movers split B, C and x into shared memory and write the last chunk's y, while one subgroup, the weigher,
// forms W. Then the keepers read Z out and advance it, while the mixers form the sum inside the chunk.
//
// Every element keeps f32's accuracy, whatever its neighbours' sizes. Z and the weighted factors, which fast decays
// spread widely, are multiplied in bands. A chunk whose B, C or x does not fit one scale for each row is walked.

#include "ssm_scan_chunk.glsl"
#include "ssm_scan_chunk_rows.glsl"
#include "ssm_scan_chunk_weights.glsl"
#include "ssm_scan_chunk_state.glsl"
#include "ssm_scan_chunk_walk.glsl"

// C·Bᵀ. Two sums halve the longest chain of products.
Tile token_dots() {
  Product dots[2] = {zero_product(), zero_product()};
  [[unroll]] for (uint i = 0; i < d_state / side; ++i) {
    Left c;
    Right b;
    LOAD_PARTS(c, C_rows, i, B_pitch, by_rows);
    LOAD_PARTS(b, B_rows, i, B_pitch, by_columns);
    multiply_add(dots[i % 2], c, b);
  }
  Tile total = Tile(0.0);
  add_product(total, dots[0], 1.0);
  add_product(total, dots[1], 1.0);
  return total;
}

void mix_tokens(uint mixer) {
  const uint own_tiles = tiles / mixers;
  const Tile shares = weighted(token_dots(), 0, chunk / 4);
  Range range = empty_range();
  include(range, shares);

  Tile mixed[own_tiles];
  [[unroll]] for (uint i = 0; i < own_tiles; ++i) mixed[i] = Tile(0.0);
  Band band = first_band(range, 3 * top_exponent);
  do {
    const Left parts = split(shares, band, false);
    [[unroll]] for (uint i = 0; i < own_tiles; ++i) {
      Right x_parts;
      LOAD_PARTS(x_parts, x_rows, mixer * own_tiles + i, x_pitch, by_rows);
      Product sum = zero_product();
      multiply_add(sum, parts, x_parts);
      add_product(mixed[i], sum, unit_of(band));
    }
  } while (next_band(band, range));
  [[unroll]] for (uint i = 0; i < own_tiles; ++i) {
    coopMatStore(mixed[i], sums, in_sums(slices, mixer * own_tiles + i), sum_pitch, by_rows);
  }
}

void main() {
  const uint groups_per_head = head_dim / channels;
  first_channel = group_index() % groups_per_head * channels;
  head = group_index() / groups_per_head % n_head, seq = group_index() / groups_per_head / n_head;
  if (seq >= n_seqs) return;
  const bool is_mover = gl_SubgroupID < movers, is_weigher = gl_SubgroupID == threads / subgroup_size - 1;
  const bool is_keeper = gl_SubgroupID < keepers, is_mixer = gl_SubgroupID - keepers < mixers;

  const uint slot = first_slot(seq);
  rate = load_rate(head, 0), bias = load_bias(head);
  const float skip = load_skip(head), first_dt = fetch_dt(0);
  float next_dt = fetch_dt(chunk);
  if (is_mover) fetch_rows(0);
  if (is_keeper) load_state(slot);
  Step own_step = step_of(0, first_dt);
  if (thread_index() == 0) walked_chunk = ~0u;
  barrier();

  for (uint first_token = 0; first_token < n_tokens; first_token += chunk) {
    if (is_mover) {
      split_rows();
      publish_rows(first_token);
      if (first_token > 0) add_up_sums(), store_rows(first_token - chunk, skip);
      if (gated) fetch_gates(first_token);
      fetch_rows(first_token + chunk);
      C_unit = next_C_unit;
    }
    if (is_weigher) publish_weights(first_token, own_step);
    if (is_keeper) measure_state();
    if (is_keeper && state_band.exponent > largest_state_exponent) walked_chunk = first_token;
    barrier();

    is_walked = walked_chunk == first_token;
    if (is_mover) own_survival = survivals[own_token()];
    if (is_weigher) own_step = step_of(first_token + chunk, next_dt), next_dt = fetch_dt(first_token + 2 * chunk);
    if (is_walked) {
      walk_chunk(first_token, is_keeper);
    } else if (is_keeper) {
      advance_state();
    } else if (is_mixer) {
      mix_tokens(gl_SubgroupID - keepers);
    }
    barrier();
  }
  if (is_mover) add_up_sums(), store_rows((n_tokens - 1) / chunk * chunk, skip);
  if (is_keeper) store_state();
}
