#version 460
// The norm of the unfused chains. A workgroup owns a row, and reads it a second time from the cache.
#include "common.glsl"
#include "norm.glsl"
#include "pack.glsl"

layout(push_constant) uniform Args {
  uint64_t src, weight, dst;
  uint n_groups;
  uint src_stride0, src_stride1, src_stride2, weight_stride0, weight_stride1, dst_stride0, dst_stride1, dst_stride2;
  float eps;
};

layout(constant_id = 10) const uint width = 1;
layout(constant_id = 11) const uint dst_size1 = 1;
layout(constant_id = 12) const uint dst_size2 = 1;
layout(constant_id = 13) const bool has_weight = false;

void main() {
  if (group_index() >= n_groups) return;
  const uint token = group_index() / dst_size1;
  const uint stream = group_index() % dst_size1;
  const uint64_t src_row = along(token, src_stride0) + along(stream, src_stride1);
  const uint64_t dst_row = along(token, dst_stride0) + along(stream, dst_stride1);

  float squares = 0;
  for (uint column = gl_LocalInvocationIndex * width; column < dst_size2; column += threads * width) {
    const vec4 value = load_pack(src, src_row + along(column, src_stride2), width);
    squares += dot(value, value);
  }
  const float scale = inverse_rms(vec4(squares), 1, dst_size2, eps).x;
  for (uint column = gl_LocalInvocationIndex * width; column < dst_size2; column += threads * width) {
    vec4 value = load_pack(src, src_row + along(column, src_stride2), width) * scale;
    if (has_weight) value *= load_pack(weight, along(stream, weight_stride0) + along(column, weight_stride1), width);
    store_pack(dst, dst_row + along(column, dst_stride2), value, width);
  }
}
