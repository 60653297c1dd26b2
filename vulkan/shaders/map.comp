#version 460
// Every element-wise step of the unfused chains.
//
// A thread owns 16 bytes of dst, counted as if dst were flat, and moves each operand's part in one access wherever its
// address allows. So the baselines run at memory speed too, and what a fusion saves is not a slow shader's fault.
#include "common.glsl"
#include "bits.glsl"

layout(push_constant) uniform Args {
  uint64_t dst, a, b;
  uint elements, dst_size1, dst_size2, dst_size3, dst_stride0, dst_stride1, dst_stride2, dst_stride3;
  uint a_size0, a_size1, a_size2, a_size3, a_stride0, a_stride1, a_stride2, a_stride3;
  uint b_size0, b_size1, b_size2, b_stride0, b_stride1, b_stride2, b_stride3;
  float first, second;
};

layout(constant_id = 10) const int op = 0;
layout(constant_id = 11) const uint dst_type = 0;
layout(constant_id = 12) const bool one_row = false;
layout(constant_id = 13) const bool whole_packs = false;  // every operand has only whole, aligned ones

float fast_exp(float v) { return exp(v); }
float divide(float x, float y) { return x / y; }
#define FUNCTION
#include "map_ops.inc"

const uint size = dst_type == type_f16 ? 2 : 4;
const uint width = 16 / size;

uvec4 position(uint element) {
  if (one_row) return uvec4(0, 0, 0, element);
  const uint row = element / dst_size3;
  return uvec4(row / dst_size2 / dst_size1, row / dst_size2 % dst_size1, row % dst_size2, element % dst_size3);
}

uint64_t address(uint64_t tensor, uvec4 at, uvec4 stride) {
  return tensor + size * (along(at.x, stride.x) + along(at.y, stride.y) + along(at.z, stride.z) + along(at.w, stride.w));
}

uvec4 wrapped(uvec4 at, uvec3 sizes) {
  if (!one_row && any(greaterThanEqual(at.xyz, sizes))) at.xyz %= sizes;
  return at;
}

uint64_t a_at(uvec4 at) {
  return address(a, wrapped(at, uvec3(a_size0, a_size1, a_size2)), uvec4(a_stride0, a_stride1, a_stride2, a_stride3));
}

uint64_t b_at(uvec4 at) {
  return address(b, wrapped(at, uvec3(b_size0, b_size1, b_size2)), uvec4(b_stride0, b_stride1, b_stride2, b_stride3));
}

uint64_t dst_at(uvec4 at) { return address(dst, at, uvec4(dst_stride0, dst_stride1, dst_stride2, dst_stride3)); }

uvec4 load_run(uint64_t start, uint stride) {
  if (whole_packs || (stride == 1 && uint(start) % 16 == 0)) return U32x4(start).value;
  uvec4 run = uvec4(0);
  [[unroll]] for (uint i = 0; i < width; ++i) run |= as_element(load_bits(start + size * along(i, stride), size), i, size);
  return run;
}

float compute(float x, float y) { return map_value(op, x, y, first, second); }

// One word of dst, which holds two elements if they are f16.
uint apply(uint x, uint y) {
  if (op == op_copy) return x;
  if (op == op_cast) return dst_type == type_i32 ? uint(int(uintBitsToFloat(x))) : floatBitsToUint(float(int(x)));
  if (dst_type != type_f16) return floatBitsToUint(compute(uintBitsToFloat(x), uintBitsToFloat(y)));
  const vec2 xs = unpackHalf2x16(x), ys = unpackHalf2x16(y);
  return packHalf2x16(vec2(compute(xs.x, ys.x), compute(xs.y, ys.y)));
}

void map_one(uvec4 at) {
  uint result;
  if (op == op_concat) {
    result = load_bits(at.w < a_size3 ? a_at(at) : b_at(at - uvec4(0, 0, 0, a_size3)), size);
  } else {
    result = apply(op != op_fill ? load_bits(a_at(at), size) : 0, has_two_inputs(op) ? load_bits(b_at(at), size) : 0);
  }
  store_bits(dst_at(at), result, size);
}

void main() {
  const uint begin = (group_index() * threads + gl_LocalInvocationIndex) * width;
  if (begin >= elements) return;
  const uvec4 at = position(begin);
  const uint64_t target = dst_at(at);
  if (op == op_concat || !(whole_packs || (at.w + width <= dst_size3 && dst_stride3 == 1 && uint(target) % 16 == 0))) {
    for (uint element = begin; element < min(begin + width, elements); ++element) map_one(position(element));
    return;
  }
  const uvec4 x = op != op_fill ? load_run(a_at(at), a_stride3) : uvec4(0);
  const uvec4 y = has_two_inputs(op) ? load_run(b_at(at), b_stride3) : uvec4(0);
  U32x4(target).value = uvec4(apply(x.x, y.x), apply(x.y, y.y), apply(x.z, y.z), apply(x.w, y.w));
}
