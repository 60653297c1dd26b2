// What all kernels share: strided tensors, dependent launch, and a little arithmetic.
#pragma once

#include <cstdint>
#include <numbers>

#include "core/arithmetic.hpp"
#include "cuda/launch.hpp"

namespace fusebench::cuda {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffffU;

/// A view as a kernel argument. Sizes fit 32 bits; offsets need not. Absent operands are null.
template <class T, int Rank>
struct Tensor {
  T* data;
  uint32_t stride[Rank];

  /// Trailing coordinates may be left out, and count as 0.
  template <class... Index>
  __device__ T* at(Index... index) const {
    static_assert(sizeof...(Index) <= Rank);
    uint64_t offset = 0;
    int axis = 0;
    ((offset += uint64_t{stride[axis++]} * static_cast<uint32_t>(index)), ...);
    return data + offset;
  }

  template <class... Index>
  __device__ T& operator()(Index... index) const {
    return *at(index...);
  }
};

/// Converts to the Tensor of whatever type and rank the argument struct declares.
struct BoundView {
  const View* view;
  std::byte* base;

  template <class T, int Rank>
  operator Tensor<T, Rank>() const {
    Tensor<T, Rank> tensor{};
    if (!view) return tensor;
    tensor.data = reinterpret_cast<T*>(base + view->offset);
    for (int axis = 0; axis < view->rank(); ++axis) tensor.stride[Rank - view->rank() + axis] = view->stride[axis];
    return tensor;
  }
};

inline BoundView bound(const Plan& plan, const Step& step, std::string_view name) {
  return {step.find(name), plan.base};
}

/// Under programmatic dependent launch, a kernel may start before the one ahead of it ends. It must call this before
/// it touches global memory, and must not mark pointers __restrict__: that lets loads move above the wait.
__device__ inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Lets the next kernel take its seats. A long kernel calls it late or never: waiting blocks crowd the busy SMs.
__device__ inline void release_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Releasing before the wait lets several grids queue up, which hides the most latency. But unless grids are small,
/// they then pile onto the same SMs.
constexpr int64_t kMostEarlyBlocks = 32;
__device__ inline bool is_small_grid() { return gridDim.x <= kMostEarlyBlocks; }

/// The release and the wait, for a short kernel.
__device__ inline void release_next_and_wait() {
  const bool is_small = is_small_grid();
  if (is_small) release_next_kernel();
  wait_for_previous_kernel();
  if (!is_small) release_next_kernel();
}

/// Has these values worked out by now. The compiler would otherwise move a division past the wait that could hide
/// it.
template <class... Values>
__device__ void settle(Values... values) {
  ([](uint32_t value) { asm volatile("" ::"r"(value)); }(values), ...);
}

/// The same for addresses, whose arithmetic the assembler moves unless an exit depends on it. This one is never taken.
template <class... T>
__device__ void settle_addresses(T*... addresses) {
  asm volatile(
      "{ .reg .pred p; setp.eq.u64 p, %0, -1; @p exit; }" ::"l"((reinterpret_cast<uint64_t>(addresses) | ...)));
}

/// As PTX names a place in the block's shared memory.
__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Holds an address in shared memory in a register. Otherwise it is read anew from a slow special register at each use.
template <class T>
__device__ T* pinned(T* shared) {
  uint32_t address = shared_address(shared);
  asm volatile("" : "+r"(address));
  return static_cast<T*>(__cvta_shared_to_generic(address));
}

/// `Width` values that move in one access.
template <class T, int Width>
struct alignas(sizeof(T) * Width) Pack {
  T values[Width];

  __device__ T& operator[](int index) { return values[index]; }
  __device__ const T& operator[](int index) const { return values[index]; }
};

template <int Width, class T>
__device__ Pack<T, Width> load_pack(const T* address) {
  return *reinterpret_cast<const Pack<T, Width>*>(address);
}

/// For data that the model has no more use for: the L2 drops it first, and keeps what the next kernel will read.
__device__ inline Pack<float, 4> load_last_use(const float* address) {
  const float4 v = __ldcs(reinterpret_cast<const float4*>(address));
  return {v.x, v.y, v.z, v.w};
}

template <class T, int Width>
__device__ void store_pack(T* address, const Pack<T, Width>& pack) {
  *reinterpret_cast<Pack<T, Width>*>(address) = pack;
}

/// The sum over each aligned group of `Lanes` lanes, in all of them. The whole warp must call it.
template <int Lanes = kWarp, class T>
__device__ T lane_sum(T value) {
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

/// __expf without its care for subnormal results, which is three of its five instructions.
__device__ inline float flushing_exp(float v) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(v * std::numbers::log2e_v<float>));
  return result;
}

/// The fast intrinsics stay within what the bound allows any GPU. A denominator past 2^126 gives 0, never NaN.
__device__ inline float sigmoid(float v) { return __fdividef(1.0F, 1.0F + flushing_exp(-v)); }
__device__ inline float silu(float v) { return v * sigmoid(v); }

/// log(1 + e^v), as max(v, 0) + 2 atanh(e / (2 + e)) with e = e^-|v|: nothing overflows, and small results keep their
/// digits. The series' argument is at most 1/3, so seven terms reach f32's precision.
__device__ inline float softplus(float v) {
  const float e = __expf(-fabsf(v));
  const float s = __fdividef(e, 2.0F + e);
  float series = 0;
#pragma unroll
  for (int power = 13; power > 0; power -= 2) series = fmaf(series, s * s, 2.0F / power);
  return fmaf(series, s, fmaxf(v, 0.0F));
}

}  // namespace fusebench::cuda
