#version 460
// hc_post_gate_norm for a few tokens, which is bound by what one multiprocessor can read and write.
//
// A row is cut into `slices`, each with a workgroup of its own and a pack for each thread. Workgroups cannot wait for
// each other, so each works out the whole row for its norm. But it reads gamma and writes for its own slice alone.
#include "common.glsl"
#include "hc_post.glsl"
#include "hc_post_norm.glsl"

layout(constant_id = 30) const uint slices = 1;

shared float squares_of_subgroup[threads / subgroup_size];

// Reading a few parts takes less time than shuffling them.
float workgroup_sum(float value) {
  value = subgroupAdd(value);
  if (gl_SubgroupInvocationID == 0) squares_of_subgroup[gl_SubgroupID] = value;
  barrier();
  float sum = 0.0;
  [[unroll]] for (uint i = 0; i < threads / subgroup_size; ++i) sum += squares_of_subgroup[i];
  return sum;
}

// Each workgroup starts with its own slice.
uint column_of(uint turn) { return ((group_index() + turn) % slices * threads + gl_LocalInvocationIndex) * width; }

// Threads past the row's end take its last pack again, so that loads stay unconditional, and overlap.
bool exists(uint turn) { return slices * threads == packs_per_row || column_of(turn) < n_embd; }
uint column_to_read(uint turn) { return exists(turn) ? column_of(turn) : n_embd - width; }

void main() {
  const uint row = group_index() / slices, token = row / n_streams, stream = row % n_streams;
  const vec4 weight = load_gamma(stream, column_to_read(0));
  vec4 own;
  float squares = 0.0;
  [[unroll]] for (uint turn = 0; turn < slices; ++turn) {
    post(token, stream, column_to_read(turn));
    if (turn == 0) own = posted[0];
    squares += exists(turn) ? dot(posted[0], posted[0]) : 0.0;
  }
  if (exists(0)) store_pack(out_, out_element(token, stream, column_of(0)), own, width);
  const float scale = inversesqrt(workgroup_sum(squares) / float(n_embd) + eps);
  if (exists(0)) store_normed(token, stream, column_of(0), own * scale * weight);
}
