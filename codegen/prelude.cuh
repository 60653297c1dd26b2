// What generated CUDA is written in: GLSL's words, and the functions of common.glsl and prelude.glsl. A kernel quotes
// the paragraphs that it needs, so each holds one definition, and comes after those that it uses.
// clang-format off

using uint = unsigned int;

using uint64_t = unsigned long;

// A pack: the elements that a thread moves in one access.
struct vec4 {
  float x, y, z, w;
  vec4() = default;
  FUNCTION vec4(float v) : x(v), y(v), z(v), w(v) {}
  FUNCTION vec4(float x, float y, float z, float w) : x(x), y(y), z(z), w(w) {}
};
FUNCTION vec4 operator+(vec4 a, vec4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }
FUNCTION vec4 operator-(vec4 a, vec4 b) { return {a.x - b.x, a.y - b.y, a.z - b.z, a.w - b.w}; }
FUNCTION vec4 operator*(vec4 a, vec4 b) { return {a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w}; }

FUNCTION uint group_index() { return blockIdx.x; }

FUNCTION uint thread_index() { return threadIdx.x; }

FUNCTION bool is_small_grid() { return gridDim.x <= (blockDim.x <= 256 ? 32 : 4); }

// Under programmatic dependent launch a kernel may start before the one ahead of it ends. A small grid lets the next one
// start at once, which hides the most latency; many blocks, or wide ones, would then pile onto the same SMs.
FUNCTION void release_next_if_small() {
#if __CUDA_ARCH__ >= 900
  if (is_small_grid()) asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// It must precede any use of memory. What comes before it overlaps the previous kernel.
FUNCTION void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  if (!is_small_grid()) asm volatile("griddepcontrol.launch_dependents;");
#endif
}

FUNCTION void stage_barrier() { __syncthreads(); }

FUNCTION uint64_t along(uint index, uint stride) { return uint64_t(index) * stride; }

FUNCTION float infinity() { return __int_as_float(0x7f800000); }

FUNCTION float from_half(unsigned short bits) {
  float v;
  asm("cvt.f32.f16 %0, %1;" : "=f"(v) : "h"(bits));
  return v;
}

FUNCTION unsigned short to_half(float v) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(v));
  return bits;
}

FUNCTION float round_to_half(float v) { return from_half(to_half(v)); }

FUNCTION float load(const void* tensor, uint64_t at) { return static_cast<const float*>(tensor)[at]; }

FUNCTION int load_int(const void* tensor, uint64_t at) { return static_cast<const int*>(tensor)[at]; }

FUNCTION float load_half(const void* tensor, uint64_t at) {
  return from_half(static_cast<const unsigned short*>(tensor)[at]);
}

FUNCTION vec4 load4(const void* tensor, uint64_t at) {
  const float4 v = *reinterpret_cast<const float4*>(static_cast<const float*>(tensor) + at);
  return {v.x, v.y, v.z, v.w};
}

FUNCTION vec4 load_half4(const void* tensor, uint64_t at) {
  const ushort4 v = *reinterpret_cast<const ushort4*>(static_cast<const unsigned short*>(tensor) + at);
  return {from_half(v.x), from_half(v.y), from_half(v.z), from_half(v.w)};
}

FUNCTION void store(void* tensor, uint64_t at, float v) { static_cast<float*>(tensor)[at] = v; }

FUNCTION void store_int(void* tensor, uint64_t at, int v) { static_cast<int*>(tensor)[at] = v; }

FUNCTION void store_half(void* tensor, uint64_t at, float v) { static_cast<unsigned short*>(tensor)[at] = to_half(v); }

FUNCTION void store4(void* tensor, uint64_t at, vec4 v) {
  *reinterpret_cast<float4*>(static_cast<float*>(tensor) + at) = {v.x, v.y, v.z, v.w};
}

FUNCTION void store_half4(void* tensor, uint64_t at, vec4 v) {
  const ushort4 bits = {to_half(v.x), to_half(v.y), to_half(v.z), to_half(v.w)};
  *reinterpret_cast<ushort4*>(static_cast<unsigned short*>(tensor) + at) = bits;
}

FUNCTION float fast_exp(float v) { return __expf(v); }

FUNCTION float divide(float a, float b) { return __fdividef(a, b); }

FUNCTION float inversesqrt(float v) { return rsqrtf(v); }

FUNCTION float roundEven(float v) { return rintf(v); }

// Beside 1 a subnormal power is lost anyway, so it is flushed, which takes fewer instructions. A denominator past 2^126
// gives 0, never NaN.
FUNCTION float sigmoid(float v) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(v * -1.44269504f));
  return divide(1.0f, 1.0f + power);
}

FUNCTION float silu(float v) { return v * sigmoid(v); }

FUNCTION float choose(float flag, float if_zero, float otherwise) { return flag == 0.0f ? if_zero : otherwise; }
FUNCTION int choose(float flag, int if_zero, int otherwise) { return flag == 0.0f ? if_zero : otherwise; }

// 1 if the first candidate comes before the second: by a larger score, then by a smaller id. NaN comes last.
FUNCTION int outranks(float score, int id, float other_score, int other_id) {
  const float a = max(score, -infinity()), b = max(other_score, -infinity());
  return a > b || (a == b && id < other_id);
}

FUNCTION float pack_sum(vec4 v) { return (v.x + v.y) + (v.z + v.w); }

FUNCTION float pack_max(vec4 v) { return max(max(v.x, v.y), max(v.z, v.w)); }

// Each warp's part. Calls use the two halves in turn, so one barrier each is enough.
__shared__ float partials[2][32];

FUNCTION float warp_reduce(float v, uint lanes, bool is_max) {
#pragma unroll
  for (uint distance = lanes / 2; distance > 0; distance /= 2) {
    const float other = __shfl_xor_sync(0xffffffff, v, distance);
    v = is_max ? max(v, other) : v + other;
  }
  return v;
}

// Over each run of `team` threads, in all of them. The whole block must call it.
FUNCTION float team_reduce(float v, uint team, bool is_max, uint& phase) {
  if (team <= 32) return warp_reduce(v, team, is_max);
  const uint warp = threadIdx.x / 32, lane = threadIdx.x % 32, warps = team / 32;
  v = warp_reduce(v, 32, is_max);
  phase ^= 1;
  if (lane == 0) partials[phase][warp] = v;
  __syncthreads();
  const float none = is_max ? -infinity() : 0.0f;
  return warp_reduce(lane < warps ? partials[phase][warp / warps * warps + lane] : none, 32, is_max);
}

FUNCTION float team_sum(float v, uint team, uint& phase) { return team_reduce(v, team, false, phase); }

FUNCTION float team_max(float v, uint team, uint& phase) { return team_reduce(v, team, true, phase); }

// `carry`, plus the team's values up to this thread's. All of them are then added to `carry`.
FUNCTION float team_prefix_sum(float v, float& carry, uint team, uint& phase) {
  const uint lanes = min(team, 32u), warp = threadIdx.x / 32, warps = team / 32;
#pragma unroll
  for (uint distance = 1; distance < lanes; distance *= 2) {
    const float earlier = __shfl_up_sync(0xffffffff, v, distance, lanes);
    if (threadIdx.x % lanes >= distance) v += earlier;
  }
  float before = 0.0f, total = __shfl_sync(0xffffffff, v, lanes - 1, lanes);
  if (team > 32) {
    const uint lane = threadIdx.x % 32;
    phase ^= 1;
    if (lane == 0) partials[phase][warp] = total;
    __syncthreads();
    const float part = lane < warps ? partials[phase][warp / warps * warps + lane] : 0.0f;
    before = warp_reduce(lane < warp % warps ? part : 0.0f, 32, false);
    total = warp_reduce(part, 32, false);
  }
  v += carry + before;
  carry += total;
  return v;
}
