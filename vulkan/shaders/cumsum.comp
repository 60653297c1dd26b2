#version 460
// The running sum of one short row, by one workgroup: each thread sums a stretch, then writes it.
#include "common.glsl"
#define Summand float
#include "workgroup_scan.glsl"

layout(push_constant) uniform Args {
  uint64_t src, dst;
  uint dst_size0, src_stride0, dst_stride0;
};

void main() {
  const uint stretch = (dst_size0 + threads - 1) / threads;
  const uint begin = thread_index() * stretch;
  const uint end = min(begin + stretch, dst_size0);
  float sum = 0;
  for (uint i = begin; i < end; ++i) sum += load(src, along(i, src_stride0));
  sum = sum_before(sum);
  for (uint i = begin; i < end; ++i) store(dst, along(i, dst_stride0), sum += load(src, along(i, src_stride0)));
}
