#version 460
// For `selftest`: hc_post_gate with a thread for each element, and with the mistake that `fault` picks.
#include "common.glsl"

layout(push_constant) uniform Args {
  uint64_t x, residual, gate, comb, out_;
  uint out_size0, out_size1, out_size2, x_stride0, x_stride1, residual_stride0, residual_stride1, residual_stride2;
  uint gate_stride0, gate_stride1, comb_stride0, comb_stride1, comb_stride2, out_stride0, out_stride1, out_stride2;
  float scale_in, scale_out;
};

layout(constant_id = 10) const uint fault = 0;
const uint overflowing_sigmoid = 1, half_weight = 2, no_bounds_check = 3;

void main() {
  const uint element = group_index() * threads + gl_LocalInvocationIndex;
  if (element >= out_size0 * out_size1 * out_size2 && fault != no_bounds_check) return;
  const uint column = element % out_size2;
  const uint stream = element / out_size2 % out_size1;
  const uint token = element / out_size2 / out_size1;

  const float scaled = scale_in * load(gate, along(token, gate_stride0) + along(stream, gate_stride1));
  float weight = scale_out * (fault == overflowing_sigmoid ? exp(scaled) / (1 + exp(scaled)) : sigmoid(scaled));
  if (fault == half_weight) weight = uintBitsToFloat((floatBitsToUint(weight) + 0x1000) & ~0x1fffu);

  float sum = weight * load(x, along(token, x_stride0) + along(column, x_stride1));
  const uint64_t streams = along(token, residual_stride0) + along(column, residual_stride2);
  if (comb == 0) sum += load(residual, streams + along(stream, residual_stride1));
  for (uint source = 0; comb != 0 && source < out_size1; ++source) {
    const uint64_t share = along(token, comb_stride0) + along(source, comb_stride1) + along(stream, comb_stride2);
    sum += load(comb, share) * load(residual, streams + along(source, residual_stride1));
  }
  store(out_, along(token, out_stride0) + along(stream, out_stride1) + along(column, out_stride2), sum);
}
