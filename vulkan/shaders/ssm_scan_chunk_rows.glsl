// The movers' work in ssm_scan_chunked.comp: rows of B, C and x in, and rows of y out.
//
// Each thread has some packs of one token's rows. The rows of a subgroup's tokens share one scale for each tensor.

const uint lanes_per_token = movers * subgroup_size / chunk;
const uint state_loads = (state_packs + lanes_per_token - 1) / lanes_per_token;
const uint channel_loads = (channel_packs + lanes_per_token - 1) / lanes_per_token;

uint own_token() { return thread_index() / lanes_per_token; }
uint own_pack(uint i) { return thread_index() % lanes_per_token + i * lanes_per_token; }
bool has_pack(uint i, const uint packs) { return (i + 1) * lanes_per_token <= packs || own_pack(i) < packs; }

vec4 load_own(uint64_t tensor, uint64_t first_row, uint64_t token_at, uint i, const uint packs) {
  return has_pack(i, packs) ? load4(tensor, first_row + 4 * own_pack(0) + token_at + 4 * i * lanes_per_token) : vec4(0.0);
}

vec4 next_B[state_loads], next_C[state_loads], next_x[channel_loads];

void fetch_rows(uint first_token) {
  const uint token = clamped(first_token + own_token());
  [[unroll]] for (uint i = 0; i < state_loads; ++i) {
    next_B[i] = load_own(B, in_B(seq, 0, head, 0), along(token, B_stride1), i, state_packs);
    next_C[i] = load_own(C, in_C(seq, 0, head, 0), along(token, C_stride1), i, state_packs);
  }
  [[unroll]] for (uint i = 0; i < channel_loads; ++i) {
    next_x[i] = load_own(x, in_x(seq, 0, head, first_channel), along(token, x_stride1), i, channel_packs);
  }
}

uvec4 split_B[state_loads], split_C[state_loads], split_x[channel_loads];
float token_unit, next_C_unit;
bool fits;  // every value is finite, and has kept its bits

int row_exponent(Range range) {
  const int exponent = max(exponent_of(range), -widest_row_exponent);
  fits = all(bvec3(fits, exponent <= widest_row_exponent, !reaches_below(range, exponent)));
  return exponent;
}

void split_rows() {
  Range B_range = empty_range(), C_range = empty_range(), x_range = empty_range();
  [[unroll]] for (uint i = 0; i < state_loads; ++i) include(B_range, next_B[i]), include(C_range, next_C[i]);
  [[unroll]] for (uint i = 0; i < channel_loads; ++i) include(x_range, next_x[i]);

  fits = true;
  const int B_exponent = row_exponent(B_range), C_exponent = row_exponent(C_range), x_exponent = row_exponent(x_range);
  [[unroll]] for (uint i = 0; i < state_loads; ++i) {
    split_B[i] = split(next_B[i] * factor_of(B_exponent));
    split_C[i] = split(next_C[i] * factor_of(C_exponent));
  }
  [[unroll]] for (uint i = 0; i < channel_loads; ++i) split_x[i] = split(next_x[i] * factor_of(x_exponent));
  token_unit = power_of_two(B_exponent + x_exponent - lift_exponent);
  next_C_unit = power_of_two(C_exponent);
}

void publish_pack(uint row, uint i, const uint packs, uvec4 parts) {
  if (has_pack(i, packs)) halves[row + own_pack(i)] = parts.xy, halves[low_parts + row + own_pack(i)] = parts.zw;
}

void publish_rows(uint first_token) {
  const uint token = own_token();
  [[unroll]] for (uint i = 0; i < state_loads; ++i) {
    publish_pack(B_rows + token * B_pitch, i, state_packs, split_B[i]);
    publish_pack(C_rows + token * B_pitch, i, state_packs, split_C[i]);
  }
  [[unroll]] for (uint i = 0; i < channel_loads; ++i) publish_pack(x_rows + token * x_pitch, i, channel_packs, split_x[i]);
  if (own_pack(0) == 0) token_units[token / 4][token % 4] = token_unit;
  if (!fits) walked_chunk = first_token;
}

// What this thread's part of y needs beside the sums, and keeps while the next chunk is published.
bool is_walked;
float own_survival, C_unit;
vec4 inputs[channel_loads], gates[channel_loads], scanned[channel_loads];

void fetch_gates(uint first_token) {
  const uint token = clamped(first_token + own_token());
  [[unroll]] for (uint i = 0; i < channel_loads; ++i) {
    inputs[i] = load_own(x, in_x(seq, 0, head, first_channel), along(token, x_stride1), i, channel_packs);
    gates[i] = load_own(z, in_z(seq, 0, head, first_channel), along(token, z_stride1), i, channel_packs);
  }
}

void add_up_sums() {
  [[unroll]] for (uint i = 0; i < channel_loads; ++i) {
    const uint at = own_token() * sum_pitch + (has_pack(i, channel_packs) ? own_pack(i) : 0);
    vec4 readout = sums[at];
    [[unroll]] for (uint slice = 1; slice < slices; ++slice) readout += sums[in_sums(slice, 0) + at];
    precise const vec4 total = fma(readout * own_survival, vec4(1.0 / lift), sums[in_sums(slices, 0) + at]);
    scanned[i] = is_walked ? readout : total * C_unit;
  }
}

void store_rows(uint first_token, float skip) {
  const uint token = first_token + own_token();
  const uint64_t y_at = in_y(seq, 0, head, first_channel + 4 * own_pack(0)) + along(token, y_stride1);
  [[unroll]] for (uint i = 0; i < channel_loads; ++i) {
    vec4 values = scanned[i];
    [[unroll]] for (uint k = 0; k < 4; ++k) values[k] = gated ? gate_output(values[k], inputs[i][k], skip, gates[i][k]) : values[k];
    if (has_pack(i, channel_packs) && token < n_tokens) store4(y, y_at + 4 * i * lanes_per_token, values);
  }
}
