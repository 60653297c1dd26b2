// Turns each thread's share of up to four rows' squares into those rows' 1/rms, in every thread.

shared vec4 squares_of_subgroup[threads / subgroup_size];

vec4 inverse_rms(vec4 squares, const uint rows, uint columns, float epsilon) {
  vec4 sum = vec4(0);
  [[unroll]] for (uint row = 0; row < rows; ++row) sum[row] = subgroupAdd(squares[row]);
  if (gl_SubgroupInvocationID == 0) squares_of_subgroup[gl_SubgroupID] = sum;
  barrier();
  sum = vec4(0);
  for (uint i = gl_SubgroupInvocationID; i < threads / subgroup_size; i += subgroup_size) sum += squares_of_subgroup[i];
  [[unroll]] for (uint row = 0; row < rows; ++row) sum[row] = subgroupAdd(sum[row]);
  return inversesqrt(sum / float(columns) + epsilon);
}
