// The sum of `value` over the threads before this one, in the order of thread_index(). The includer defines Summand.
// A barrier must come between two calls.

shared Summand subgroup_totals[threads / subgroup_size];

Summand sum_before(Summand value) {
  const Summand in_subgroup = subgroupExclusiveAdd(value);
  if (gl_SubgroupInvocationID == subgroup_size - 1) subgroup_totals[gl_SubgroupID] = in_subgroup + value;
  barrier();
  Summand earlier = Summand(0);
  for (uint i = gl_SubgroupInvocationID; i < gl_SubgroupID; i += subgroup_size) earlier += subgroup_totals[i];
  return subgroupAdd(earlier) + in_subgroup;
}
