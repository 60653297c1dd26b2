// The keepers' work in ssm_scan_chunked.comp: each holds one tile of channels and one slice of states of Z, in f32.

const uint held_tiles = d_state / slices / side;

Tile held[held_tiles];
Range state_range;
Band state_band;

uint own_tile() { return gl_SubgroupID % tiles; }
uint own_slice() { return gl_SubgroupID / tiles; }
uint own_channel() { return first_channel + own_tile() * side; }
uint state_tile(uint i) { return own_slice() * held_tiles + i; }

void load_state(uint slot) {
  [[unroll]] for (uint i = 0; i < held_tiles; ++i) {
    const uint64_t at = in_state(slot, head, own_channel(), state_tile(i) * side);
    coopMatLoad(held[i], Floats(state + 4 * at).values, 0, state_stride2, by_rows);
  }
}

void store_state() {
  [[unroll]] for (uint i = 0; i < held_tiles; ++i) {
    const uint64_t at = in_state_out(0, seq, head, own_channel(), state_tile(i) * side);
    coopMatStore(held[i], Floats(state_out + 4 * at).values, 0, state_out_stride3, by_rows);
  }
}

void measure_state() {
  state_range = empty_range();
  [[unroll]] for (uint i = 0; i < held_tiles; ++i) include(state_range, held[i]);
  state_band = first_band(state_range, top_exponent);
}

void scale_state(float factor) {
  [[unroll]] for (uint i = 0; i < held_tiles; ++i) held[i] *= factor;
}

// readout += Z·Cᵀ, for one band of Z.
void read_band(inout Tile readout, const bool is_alone) {
  Product sum = zero_product();
  [[unroll]] for (uint i = 0; i < held_tiles; ++i) {
    Right c;
    LOAD_PARTS(c, C_rows, state_tile(i), B_pitch, by_columns);
    multiply_add(sum, split(held[i], state_band, is_alone), c);
  }
  add_product(readout, sum, unit_of(state_band));
}

// Z += terms·B, for one band of the terms.
void enter_band(Tile terms, Band band, const bool is_alone) {
  const Left parts = split(terms, band, is_alone);
  [[unroll]] for (uint i = 0; i < held_tiles; ++i) {
    Right b;
    LOAD_PARTS(b, B_rows, state_tile(i), B_pitch, by_rows);
    Product sum = zero_product();
    multiply_add(sum, parts, b);
    add_product(held[i], sum, unit_of(band));
  }
}

void advance_state() {
  Left x_parts;
  LOAD_PARTS(x_parts, x_rows, own_tile(), x_pitch, by_columns);
  const Tile terms = weighted(joined(x_parts), chunk - 1, 0);
  Range range = empty_range();
  include(range, terms);
  Band band = first_band(range, 2 * top_exponent);
  const float survival = survivals[chunk - 1];
  const bool is_faint = survival < 1.0 / lift;  // it would underflow without its lift

  Tile readout = Tile(0.0);
  if (all(bvec3(state_band.is_last, band.is_last, !is_faint))) {
    // With no branch in between, one product hides behind the splitting for the other.
    read_band(readout, true);
    scale_state(survival * (1.0 / lift));
    enter_band(terms, band, true);
  } else {
    do read_band(readout, false);
    while (next_band(state_band, state_range));
    if (is_faint) scale_state(1.0 / lift);
    scale_state(is_faint ? survival : survival * (1.0 / lift));
    do enter_band(terms, band, false);
    while (next_band(band, range));
  }
  coopMatStore(readout, sums, in_sums(own_slice(), own_tile()), sum_pitch, by_columns);
}
