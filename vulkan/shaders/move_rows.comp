#version 460
// get_rows and set_rows: a thread for each element moved. Their scattered accesses bound them.
#include "common.glsl"
#include "bits.glsl"

layout(push_constant) uniform Args {
  uint64_t src, index, dst;
  uint elements, columns, index_size1, index_size2;
  uint src_stride0, src_stride1, src_stride2, src_stride3;
  uint index_stride0, index_stride1, index_stride2, index_stride3;
  uint dst_stride0, dst_stride1, dst_stride2, dst_stride3;
};

layout(constant_id = 10) const bool gather = false;
layout(constant_id = 11) const uint width = 1;
layout(constant_id = 12) const uint dst_type = 0;

const uint size = dst_type == type_f16 ? 2 : 4;

uint64_t offset(uvec3 row, uint column, uvec4 stride) {
  return along(row.x, stride.x) + along(row.y, stride.y) + along(row.z, stride.z) + along(column, stride.w);
}

void main() {
  const uint element = group_index() * threads + gl_LocalInvocationIndex;
  if (element >= elements) return;
  const uint column = element % columns;
  const uint flat_row = element / columns;
  const uvec3 row = uvec3(flat_row / index_size2 / index_size1, flat_row / index_size2 % index_size1, flat_row % index_size2);

  const uint picked = load_int(index, offset(row, column / width, uvec4(index_stride0, index_stride1, index_stride2, index_stride3)));
  const uint indexed = picked * width + column % width;
  const uint64_t from = offset(row, gather ? indexed : column, uvec4(src_stride0, src_stride1, src_stride2, src_stride3));
  const uint64_t to = offset(row, gather ? column : indexed, uvec4(dst_stride0, dst_stride1, dst_stride2, dst_stride3));
  store_bits(dst + size * to, load_bits(src + size * from, size), size);
}
