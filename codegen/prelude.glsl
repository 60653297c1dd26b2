// What generated GLSL needs beside common.glsl. A kernel quotes the paragraphs that it needs, so each holds one
// definition, and comes after those that it uses.

layout(buffer_reference, std430, buffer_reference_align = 8) buffer U32x2 { uvec2 value; };

void stage_barrier() {
  groupMemoryBarrier();
  barrier();
}

float infinity() { return uintBitsToFloat(0x7f800000u); }

// To the nearest, which packHalf2x16 need not.
uint to_half(float v) {
  const uint bits = floatBitsToUint(v), size = bits & 0x7fffffffu;
  const uint normal = (size - 0x38000000u + 0xfffu + (size >> 13 & 1u)) >> 13;
  const uint finite = size < 0x38800000u ? uint(roundEven(abs(v) * 16777216.0)) : normal;
  return (bits >> 16 & 0x8000u) | (size > 0x7f800000u ? 0x7e00u : size >= 0x477ff000u ? 0x7c00u : finite);
}

float round_to_half(float v) { return unpackHalf2x16(to_half(v)).x; }

float load_half(uint64_t tensor, uint64_t at) { return unpackHalf2x16(uint(U16(tensor + 2 * at).value)).x; }

vec4 load_half4(uint64_t tensor, uint64_t at) {
  const uvec2 bits = U32x2(tensor + 2 * at).value;
  return vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y));
}

void store_int(uint64_t tensor, uint64_t at, int v) { I32(tensor + 4 * at).value = v; }

void store_half(uint64_t tensor, uint64_t at, float v) { U16(tensor + 2 * at).value = uint16_t(to_half(v)); }

void store_half4(uint64_t tensor, uint64_t at, vec4 v) {
  U32x2(tensor + 2 * at).value = uvec2(to_half(v.x) | to_half(v.y) << 16, to_half(v.z) | to_half(v.w) << 16);
}

float fast_exp(float v) { return exp(v); }

float divide(float a, float b) { return a / b; }

float choose(float flag, float if_zero, float otherwise) { return flag == 0.0 ? if_zero : otherwise; }
int choose(float flag, int if_zero, int otherwise) { return flag == 0.0 ? if_zero : otherwise; }

// An integer that orders as the score does, with NaN as -inf. Comparisons of NaN itself are undefined.
int sort_key(float score) {
  const int bits = floatBitsToInt(score), size = bits & 0x7fffffff;
  return size > 0x7f800000 ? -0x7f800000 : bits < 0 ? -size : size;
}

// 1 if the first candidate comes before the second: by a larger score, then by a smaller id.
int outranks(float score, int id, float other_score, int other_id) {
  const int a = sort_key(score), b = sort_key(other_score);
  return int(a > b) | int(a == b) & int(id < other_id);
}

float pack_sum(vec4 v) { return (v.x + v.y) + (v.z + v.w); }

float pack_max(vec4 v) { return max(max(v.x, v.y), max(v.z, v.w)); }

// Each subgroup's part. Calls use the two halves in turn, so one barrier each is enough.
shared float partials[2][threads / subgroup_size];

// Over each run of `team` threads, in all of them. The whole workgroup must call it.
float team_reduce(float v, const uint team, const bool is_max, inout uint phase) {
  if (team < subgroup_size) {
    [[unroll]] for (uint distance = 1; distance < team; distance *= 2) {
      const float other = subgroupShuffleXor(v, distance);
      v = is_max ? max(v, other) : v + other;
    }
    return v;
  }
  v = is_max ? subgroupMax(v) : subgroupAdd(v);
  if (team == subgroup_size) return v;
  phase ^= 1;
  if (gl_SubgroupInvocationID == 0) partials[phase][gl_SubgroupID] = v;
  barrier();
  const uint count = team / subgroup_size, first = team == threads ? 0 : gl_SubgroupID / count * count;
  v = is_max ? -infinity() : 0.0;
  if (count <= 16) {
    // Reading a few parts takes less time than shuffling them.
    [[unroll]] for (uint i = 0; i < count; ++i)
      v = is_max ? max(v, partials[phase][first + i]) : v + partials[phase][first + i];
    return v;
  }
  for (uint i = gl_SubgroupInvocationID; i < count; i += subgroup_size)
    v = is_max ? max(v, partials[phase][first + i]) : v + partials[phase][first + i];
  return is_max ? subgroupMax(v) : subgroupAdd(v);
}

float team_sum(float v, const uint team, inout uint phase) { return team_reduce(v, team, false, phase); }

float team_max(float v, const uint team, inout uint phase) { return team_reduce(v, team, true, phase); }

// `carry`, plus the team's values up to this thread's. All of them are then added to `carry`.
float team_prefix_sum(float v, inout float carry, const uint team, inout uint phase) {
  const uint lanes = min(team, subgroup_size), lane = gl_SubgroupInvocationID;
  [[unroll]] for (uint distance = 1; distance < lanes; distance *= 2) {
    const float earlier = subgroupShuffle(v, max(lane, distance) - distance);
    if (lane % lanes >= distance) v += earlier;
  }
  float before = 0.0, total = subgroupShuffle(v, lane / lanes * lanes + lanes - 1);
  if (team > subgroup_size) {
    phase ^= 1;
    if (lane == 0) partials[phase][gl_SubgroupID] = total;
    barrier();
    const uint count = team / subgroup_size, first = gl_SubgroupID / count * count;
    total = 0.0;
    for (uint i = first + lane; i < first + count; i += subgroup_size) {
      total += partials[phase][i];
      if (i < gl_SubgroupID) before += partials[phase][i];
    }
    before = subgroupAdd(before), total = subgroupAdd(total);
  }
  v += carry + before;
  carry += total;
  return v;
}
