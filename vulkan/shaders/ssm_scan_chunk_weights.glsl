// The weigher's work in ssm_scan_chunked.comp: W, from running products of single tokens' decays. A lane has one token.

uint lane_token() { return gl_SubgroupInvocationID % chunk; }

float fetch_dt(uint first_token) { return load_dt(seq, clamped(first_token + lane_token()), head); }

struct Step {
  float size, decay;
};

Step step_of(uint first_token, float dt_value) {
  const float size = first_token + lane_token() < n_tokens ? softplus(dt_value + bias) : 0.0;
  return Step(size, exp(size * rate));
}

void publish_weights(uint first_token, Step own) {
  if (!(own.decay <= 1.0 && own.size <= longest_step)) walked_chunk = first_token;
  const uint source = lane_token();
  precise float weight = 0.0, survival = lift;
  float column[chunk], survival_here = 0.0;
  [[unroll]] for (uint token = 0; token < chunk; ++token) {
    const float decay = subgroupShuffle(own.decay, token);
    column[token] = weight = token == source ? own.size * lift : weight * decay;
    survival *= decay;
    survival_here = token == source ? survival : survival_here;
  }
  if (gl_SubgroupInvocationID >= chunk) return;
  [[unroll]] for (uint token = 0; token < chunk; ++token) weights[token * chunk / 4 + source / 4][source % 4] = column[token];
  survivals[source] = survival_here;
}

// A tile with a column for each token, times W and the tokens' units. With a pitch of 0, all rows take W's `first_row`.
Tile weighted(Tile tile, uint first_row, const uint pitch) {
  Tile lifted, units;
  coopMatLoad(lifted, weights, first_row * chunk / 4, pitch, by_rows);
  coopMatLoad(units, token_units, 0, 0, by_rows);
  [[unroll]] for (int i = 0; i < tile.length(); ++i) {
    precise const float weight = lifted[i] * units[i];
    tile[i] *= weight;
  }
  return tile;
}
