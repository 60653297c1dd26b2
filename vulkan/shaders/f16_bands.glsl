// Split products whose left operand may spread over all of f32's range.
//
// Its finite values are sorted by size into bands, each as deep as one split reaches, and each band takes a product of
// its own. Most operands have only one. The includer brings f16_split.glsl.

#extension GL_KHR_shader_subgroup_vote : require

// The same in all lanes of a subgroup.
struct Band {
  int exponent;
  float ceiling;  // larger values went with an earlier band
  bool is_last;
  int surplus;  // the product is wanted smaller by this power of two
};

Band band_at(int exponent, float ceiling, Range range, int surplus) {
  // What lies below this band would add less than f32's least normal number.
  const int lowest = surplus + top_exponent - 126;
  const bool is_last = subgroupAll(exponent <= lowest || !reaches_below(range, max(exponent, lowest)));
  return Band(max(exponent, lowest), ceiling, is_last, surplus);
}

Band first_band(Range range, int surplus) { return band_at(exponent_of(range), power_of_two(127), range, surplus); }

// Moves on, unless that was the last.
bool next_band(inout Band band, Range range) {
  if (band.is_last) return false;
  band = band_at(band.exponent - split_depth - 1, floor_of(band.exponent), range, band.surplus);
  return true;
}

// What the band's product is multiplied by.
float unit_of(Band band) { return power_of_two(band.exponent - top_exponent - band.surplus); }

// The band's values, with zeros for the others. One that `is_alone` has no others.
Left split(Tile tile, Band band, const bool is_alone) {
  [[unroll]] for (int i = 0; i < tile.length(); ++i) {
    const bvec2 is_inside = bvec2(abs(tile[i]) >= floor_of(band.exponent), abs(tile[i]) < band.ceiling);
    if (!is_alone) tile[i] = all(is_inside) ? tile[i] : 0.0;
  }
  return split(tile, band.exponent);
}
