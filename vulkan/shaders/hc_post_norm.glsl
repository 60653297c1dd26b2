// The norm's operands, for the shaders of hc_post_gate_norm.

layout(constant_id = 31) const uint gamma_stride0 = 0;
layout(constant_id = 32) const uint gamma_stride1 = 0;
layout(constant_id = 33) const uint normed_stride0 = 0;
layout(constant_id = 34) const uint normed_stride1 = 0;
layout(constant_id = 35) const uint normed_stride2 = 0;

vec4 load_gamma(uint stream, uint column) {
  return load_pack(gamma, along(stream, gamma_stride0) + along(column, gamma_stride1), width);
}

void store_normed(uint token, uint stream, uint column, vec4 value) {
  store_pack(normed, along(token, normed_stride0) + along(stream, normed_stride1) + along(column, normed_stride2),
             value, width);
}
