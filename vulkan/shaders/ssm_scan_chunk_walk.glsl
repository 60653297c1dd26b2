// The recurrence itself, in f32 and several times slower, for a chunk of ssm_scan_chunked.comp that matrices cannot
// take. It keeps a NaN from earlier tokens, which a product with their weight of 0 would not.

// Returns Z times C, element by element, summed over the held tiles. A load with a stride of 0 repeats one row.
Tile step_state(uint token, float step_size, float decay) {
  Tile terms, products = Tile(0.0);
  coopMatLoad(terms, Floats(x + 4 * in_x(seq, token, head, own_channel())).values, 0, 0, by_columns);
  terms *= step_size;
  [[unroll]] for (uint i = 0; i < held_tiles; ++i) {
    Tile b, c;
    coopMatLoad(b, Floats(B + 4 * in_B(seq, token, head, state_tile(i) * side)).values, 0, 0, by_rows);
    coopMatLoad(c, Floats(C + 4 * in_C(seq, token, head, state_tile(i) * side)).values, 0, 0, by_rows);
    [[unroll]] for (int k = 0; k < b.length(); ++k) {
      held[i][k] = fma(b[k], terms[k], held[i][k] * decay);
      products[k] = fma(held[i][k], c[k], products[k]);
    }
  }
  return products;
}

// The whole workgroup must call it. A tile's layout is hidden, so its rows are summed in `halves`, which lies idle.
void walk_chunk(uint first_token, bool is_keeper) {
  const uint pitch = side / 2, scratch = gl_SubgroupID * side * pitch, row = gl_SubgroupInvocationID;
  const Step own = step_of(first_token, fetch_dt(first_token));
  [[dont_unroll]] for (uint token = 0; token < min(chunk, n_tokens - first_token); ++token) {
    const float step_size = subgroupShuffle(own.size, token), decay = subgroupShuffle(own.decay, token);
    if (is_keeper) coopMatStore(step_state(first_token + token, step_size, decay), halves, scratch, pitch, by_rows);
    barrier();
    if (is_keeper && row < side) {
      vec2 sum = vec2(0.0);
      [[unroll]] for (uint pair = 0; pair < pitch; ++pair) sum += uintBitsToFloat(halves[scratch + row * pitch + pair]);
      sums[in_sums(own_slice(), own_tile()) + token * sum_pitch + row / 4][row % 4] = sum.x + sum.y;
    }
    barrier();
  }
}
