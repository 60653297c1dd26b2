// Turns each thread's share of up to four rows' squares into those rows' 1/rms, in every thread.

const uint subgroups = threads / subgroup_size;

shared float squares_of_subgroup[4][subgroups];

vec4 inverse_rms(vec4 squares, const uint rows, uint columns, float epsilon) {
  [[unroll]] for (uint row = 0; row < rows; ++row) {
    const float part = subgroupAdd(squares[row]);
    if (gl_SubgroupInvocationID == 0) squares_of_subgroup[row][gl_SubgroupID] = part;
  }
  barrier();
  vec4 sum = vec4(0);
  [[unroll]] for (uint row = 0; row < rows; ++row) {
    [[unroll]] for (uint first = 0; first < subgroups; first += subgroup_size) {
      const uint subgroup = first + gl_SubgroupInvocationID;
      if (subgroup < subgroups) sum[row] += squares_of_subgroup[row][subgroup];
    }
    sum[row] = subgroupAdd(sum[row]);
  }
  return inversesqrt(sum / float(columns) + epsilon);
}
