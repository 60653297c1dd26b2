// What the parts of ssm_scan_chunked.comp share: the workgroup's shape, and one chunk in shared memory.

#include "ssm_scan.glsl"
#include "f16_split.glsl"
#include "f16_bands.glsl"

layout(constant_id = 60) const uint tiles = 1;   // of channels
layout(constant_id = 61) const uint slices = 1;  // of the states
layout(constant_id = 62) const uint movers = 1;
layout(constant_id = 63) const uint mixers = 1;

const uint chunk = 1 * side;  // a plain alias would rename the constant
const uint channels = tiles * side;
const uint keepers = tiles * slices;
const uint state_packs = d_state / 4, channel_packs = channels / 4;

// Weights are kept 2^60 times too large, so that none underflows while the term that it weighs is still in range.
// Within the other limits nothing overflows. A chunk that passes one is walked.
const int lift_exponent = 60;
const float lift = float(1ul << lift_exponent);
const int widest_row_exponent = 30, largest_state_exponent = 50;
const float longest_step = float(1 << 20);

// B, C and x, split, with a row for each token. All count in packs of four; the gaps keep rows in different banks.
const uint B_pitch = state_packs + 2, x_pitch = channel_packs + 2, sum_pitch = channel_packs + 1;
const uint B_rows = 0, C_rows = chunk * B_pitch, x_rows = 2 * C_rows, low_parts = x_rows + chunk * x_pitch;
shared uvec2 halves[2 * low_parts];
shared vec4 token_units[chunk / 4];  // undo the lift, and the part of B's and x's scales that differs among tokens

shared vec4 weights[chunk * chunk / 4];  // W[t,s]
shared float survivals[chunk];           // W[t,start]

// Parts of y, by token and channel: each slice's readout of the state, and then the sum inside the chunk.
shared vec4 sums[(slices + 1) * chunk * sum_pitch];
shared uint walked_chunk;  // the first token of the latest that matrices cannot take

layout(buffer_reference, std430, buffer_reference_align = 16) buffer Floats { float values[]; };

uint seq, head, first_channel;
float rate, bias;

// Loads past the end are clamped to it, and get a step of 0.
uint clamped(uint token) { return min(token, n_tokens - 1); }

uint in_sums(uint slice, uint tile) { return slice * chunk * sum_pitch + tile * side / 4; }

// One tile of all the chunk's rows. A layout must be a constant expression, which a function's parameter is not.
#define LOAD_PARTS(parts, rows, tile, pitch, order)                     \
  coopMatLoad(parts.high, halves, rows + (tile) * side / 4, pitch, order), \
  coopMatLoad(parts.low, halves, low_parts + rows + (tile) * side / 4, pitch, order)
