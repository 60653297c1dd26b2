// What the scan's shaders share: their operands, and the element-wise work before and after the recurrence.

#include "common.glsl"
#include "layer_math.glsl"

// Exactly the 128 bytes that every device offers.
layout(push_constant) uniform Operands {
  uint64_t state, x, dt, A, B, C, ids, dt_bias, D, z, y, state_out;
  uint n_seqs, n_tokens;
  uint x_stride0, dt_stride0, B_stride0, C_stride0, z_stride0, y_stride0;
};

// Constant ids 10 to 59 are kept for this file.
layout(constant_id = 10) const uint n_head = 1;
layout(constant_id = 11) const uint head_dim = 1;
layout(constant_id = 12) const uint heads_per_group = 1;
layout(constant_id = 13) const uint d_state = 1;
layout(constant_id = 14) const uint snapshots = 1;
layout(constant_id = 15) const bool mamba1 = false;
layout(constant_id = 16) const bool has_ids = false;
layout(constant_id = 17) const bool gated = false;

layout(constant_id = 20) const uint state_stride0 = 0;
layout(constant_id = 21) const uint state_stride1 = 0;
layout(constant_id = 22) const uint state_stride2 = 0;
layout(constant_id = 23) const uint state_stride3 = 0;
layout(constant_id = 24) const uint x_stride1 = 0;
layout(constant_id = 25) const uint x_stride2 = 0;
layout(constant_id = 26) const uint x_stride3 = 0;
layout(constant_id = 27) const uint dt_stride1 = 0;
layout(constant_id = 28) const uint dt_stride2 = 0;
layout(constant_id = 29) const uint A_stride0 = 0;
layout(constant_id = 30) const uint A_stride1 = 0;
layout(constant_id = 31) const uint B_stride1 = 0;
layout(constant_id = 32) const uint B_stride2 = 0;
layout(constant_id = 33) const uint B_stride3 = 0;
layout(constant_id = 34) const uint C_stride1 = 0;
layout(constant_id = 35) const uint C_stride2 = 0;
layout(constant_id = 36) const uint C_stride3 = 0;
layout(constant_id = 37) const uint ids_stride0 = 0;
layout(constant_id = 38) const uint dt_bias_stride0 = 0;
layout(constant_id = 39) const uint D_stride0 = 0;
layout(constant_id = 40) const uint z_stride1 = 0;
layout(constant_id = 41) const uint z_stride2 = 0;
layout(constant_id = 42) const uint z_stride3 = 0;
layout(constant_id = 43) const uint y_stride1 = 0;
layout(constant_id = 44) const uint y_stride2 = 0;
layout(constant_id = 45) const uint y_stride3 = 0;
layout(constant_id = 46) const uint snapshot_stride = 0;
layout(constant_id = 47) const uint state_out_stride1 = 0;
layout(constant_id = 48) const uint state_out_stride2 = 0;
layout(constant_id = 49) const uint state_out_stride3 = 0;
layout(constant_id = 50) const uint state_out_stride4 = 0;

// Where an element lies in each operand.
uint64_t in_state(uint slot, uint head, uint channel, uint n) {
  return offset_of(uvec4(slot, head, channel, n), uvec4(state_stride0, state_stride1, state_stride2, state_stride3));
}
uint64_t in_state_out(uint age, uint seq, uint head, uint channel, uint n) {
  const uvec4 stride = uvec4(state_out_stride1, state_out_stride2, state_out_stride3, state_out_stride4);
  return along(age, snapshot_stride) + offset_of(uvec4(seq, head, channel, n), stride);
}
uint64_t in_x(uint seq, uint token, uint head, uint channel) {
  return offset_of(uvec4(seq, token, head, channel), uvec4(x_stride0, x_stride1, x_stride2, x_stride3));
}
uint64_t in_y(uint seq, uint token, uint head, uint channel) {
  return offset_of(uvec4(seq, token, head, channel), uvec4(y_stride0, y_stride1, y_stride2, y_stride3));
}
uint64_t in_z(uint seq, uint token, uint head, uint channel) {
  return offset_of(uvec4(seq, token, head, channel), uvec4(z_stride0, z_stride1, z_stride2, z_stride3));
}
uint64_t in_B(uint seq, uint token, uint head, uint n) {
  return offset_of(uvec4(seq, token, head / heads_per_group, n), uvec4(B_stride0, B_stride1, B_stride2, B_stride3));
}
uint64_t in_C(uint seq, uint token, uint head, uint n) {
  return offset_of(uvec4(seq, token, head / heads_per_group, n), uvec4(C_stride0, C_stride1, C_stride2, C_stride3));
}

uint first_slot(uint seq) { return has_ids ? uint(load_int(ids, along(seq, ids_stride0))) : seq; }
// A driver may fold log2(e) into the rate. That must not overflow, or a step of 0 would give NaN.
float load_rate(uint head, uint n) {
  const float rate = load(A, along(head, A_stride0) + (mamba1 ? along(n, A_stride1) : 0));
  return rate < -2e38 ? -2e38 : rate;
}
float load_bias(uint head) { return gated ? load(dt_bias, along(head, dt_bias_stride0)) : 0.0; }
float load_skip(uint head) { return gated ? load(D, along(head, D_stride0)) : 0.0; }
float load_dt(uint seq, uint token, uint head) {
  return load(dt, along(seq, dt_stride0) + along(token, dt_stride1) + along(head, dt_stride2));
}

// What `ssm_scan_gate` makes of the scan's output.
float gate_output(float scanned, float x_value, float skip, float z_value) {
  return silu(z_value) * fma(skip, x_value, scanned);
}
