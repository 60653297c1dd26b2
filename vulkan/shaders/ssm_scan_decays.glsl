// Puts off a scan's decays, so that a state needs no multiplication at most tokens.
//
// The true state is the one held times a debt: the product of the decays that it has not been given. New terms are
// divided by the debt, and y is multiplied by it. The debt is paid at the end of each tile, and wherever it would leave
// [2^-32, 1], so the result is accurate and finite however fast the state fades. At worst every token pays.
//
// A stretch is as many tokens as the workgroup has threads. The includer declares `tile`, which must divide that.

const float deepest_debt = 1.0 / 4294967296.0;

// For each token of the stretch, in quads.
shared vec4 decays[threads / 4];
shared vec4 payments[threads / 4];  // what the held state is multiplied by before the token
shared vec4 debts[threads / 4];     // after that
shared vec4 gains[threads / 4];     // the token's step over its debt
shared bool tile_pays[threads / tile];  // before its end

uint in_stretch(uint first_token, uint quad) { return first_token % threads / 4 + quad; }

// Each thread brings its own token's step. The whole workgroup must call it.
void plan_stretch(float step_size, float rate) {
  const uint own = thread_index(), first = own / tile * tile;
  decays[own / 4][own % 4] = exp(step_size * rate);
  barrier();

  // All threads of a tile multiply in the same order, so the roundings that two debts share cancel in their ratio.
  float debt = 1.0, own_debt = 1.0, own_payment = 1.0;
  bool any_pays = false;
  vec4 quad = decays[first / 4];
  [[unroll]] for (uint token = 0; token < tile; ++token) {
    const float owed = debt * quad[token % 4];
    if (token % 4 == 3) quad = token + 1 < tile ? decays[(first + token + 1) / 4] : vec4(1.0);
    // Paying a token early keeps a deep debt and a tiny decay from underflowing together.
    const float owed_next = owed * quad[(token + 1) % 4];
    const bool pays = !(min(owed, owed_next) >= deepest_debt && max(owed, owed_next) <= 1.0);
    debt = pays ? 1.0 : owed;
    any_pays = any_pays || pays;
    if (first + token == own) own_debt = debt, own_payment = pays ? owed : 1.0;
  }
  payments[own / 4][own % 4] = own_payment;
  debts[own / 4][own % 4] = own_debt;
  gains[own / 4][own % 4] = step_size / own_debt;
  if (own == first) tile_pays[own / tile] = any_pays;
  barrier();
}
