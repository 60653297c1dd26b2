#version 460
// The causal convolution with its state.
//
// A thread owns `width` channels of `tile` tokens, and loads them and the old values before them all at once. Prefill
// is bound by the bytes, of which a longer tile rereads fewer. Decode is bound by two dependent loads and a store.

#include "common.glsl"
#include "layer_math.glsl"
#include "pack.glsl"

layout(push_constant) uniform Operands {
  uint64_t state, ids, x, weight, bias, y, state_out;
  uint n_seqs, n_tokens, snapshots, x_stride0, y_stride0, state_out_stride0;
};

layout(constant_id = 10) const uint n_channels = 1;
layout(constant_id = 11) const uint taps = 2;
layout(constant_id = 12) const uint width = 1;
layout(constant_id = 13) const uint tile = 1;
layout(constant_id = 14) const bool has_bias = false;
layout(constant_id = 15) const bool packed_weights = false;  // a channel's four taps move at once

layout(constant_id = 20) const uint state_stride0 = 0;
layout(constant_id = 21) const uint state_stride1 = 0;
layout(constant_id = 22) const uint state_stride2 = 0;
layout(constant_id = 23) const uint ids_stride0 = 0;
layout(constant_id = 24) const uint x_stride1 = 0;
layout(constant_id = 25) const uint x_stride2 = 0;
layout(constant_id = 26) const uint weight_stride0 = 0;
layout(constant_id = 27) const uint weight_stride1 = 0;
layout(constant_id = 28) const uint bias_stride0 = 0;
layout(constant_id = 29) const uint y_stride1 = 0;
layout(constant_id = 30) const uint y_stride2 = 0;
layout(constant_id = 31) const uint state_out_stride1 = 0;
layout(constant_id = 32) const uint state_out_stride2 = 0;
layout(constant_id = 33) const uint state_out_stride3 = 0;

const uint old = taps - 1;

uint seq, first, channel;
vec4 values[old + tile], weights[taps];

void load_weights() {
  [[unroll]] for (uint c = 0; c < width; ++c) {
    const uint64_t row = along(channel + c, weight_stride0);
    const vec4 pack = packed_weights ? load4(weight, row) : vec4(0.0);
    [[unroll]] for (uint tap = 0; tap < taps; ++tap) {
      weights[tap][c] = packed_weights ? pack[tap % 4] : load(weight, row + along(tap, weight_stride1));
    }
  }
}

// Loads past the last token are clamped to it, and their results dropped.
void load_values() {
  const uint slot = uint(load_int(ids, along(seq, ids_stride0)));
  [[unroll]] for (uint i = 0; i < old + tile; ++i) {
    const uvec4 at = uvec4(seq, min(max(first + i, old) - old, n_tokens - 1), channel, 0);
    values[i] = load_pack(x, offset_of(at, uvec4(x_stride0, x_stride1, x_stride2, 0)), width);
  }
  [[unroll]] for (uint i = 0; i < old * width; ++i) {
    const uvec4 at = uvec4(slot, channel + i % width, first + i / width, 0);
    if (at.z < old) values[i / width][i % width] = load(state, offset_of(at, uvec4(state_stride0, state_stride1, state_stride2, 0)));
  }
}

void store_snapshots() {
  const uvec4 strides = uvec4(state_out_stride0, state_out_stride1, state_out_stride2, state_out_stride3);
  [[unroll]] for (uint t = 0; t < tile; ++t) {
    const uint age = n_tokens - 1 - (first + t);  // wraps round, past the last token
    if (age >= snapshots) continue;
    [[unroll]] for (uint i = 0; i < old * width; ++i) {
      store(state_out, offset_of(uvec4(age, seq, channel + i / old, i % old), strides), values[t + 1 + i % old][i / old]);
    }
  }
}

void main() {
  const uint thread = group_index() * threads + thread_index(), packs = n_channels / width, tiles = (n_tokens + tile - 1) / tile;
  channel = thread % packs * width, first = thread / packs % tiles * tile, seq = thread / packs / tiles;
  if (seq >= n_seqs) return;

  load_weights();
  const vec4 offsets = has_bias ? load_pack(bias, along(channel, bias_stride0), width) : vec4(0.0);
  load_values();
  [[unroll]] for (uint t = 0; t < tile; ++t) {
    vec4 sums = offsets;
    [[unroll]] for (uint tap = 0; tap < taps; ++tap) sums = fma(weights[tap], values[t + tap], sums);
    [[unroll]] for (uint c = 0; c < width; ++c) sums[c] = silu(sums[c]);
    const uint64_t at = offset_of(uvec4(seq, first + t, channel, 0), uvec4(y_stride0, y_stride1, y_stride2, 0));
    if (first + t < n_tokens) store_pack(y, at, sums, width);
  }
  if (first + tile + snapshots > n_tokens) store_snapshots();
}
