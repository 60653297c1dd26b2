// Matrix products at f32 accuracy on tensor cores, and copies that bypass the registers. Both need sm_80.
//
// TF32 keeps 11 of a float's 24 bits. With each operand split as high + low, the three products high·high, high·low
// and low·high miss the true one by at most 16 · 2^-24 of it, as long as one of the two high parts is rounded to
// nearest.
#pragma once

#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {

/// How mma.m16n8k8 deals matrices to a warp. A lane holds:
///   of the left operand [16,8]     (row, k), (row + 8, k), (row, k + 4), (row + 8, k + 4)
///   of the right operand [8,8]     (k, row), (k + 4, row)
///   of the result [16,8]           (row, 2k), (row, 2k + 1), (row + 8, 2k), (row + 8, 2k + 1)
struct MmaLane {
  int index = threadIdx.x % kWarp;
  int row = index / 4;
  int k = index % 4;
};

using Accumulator = Pack<float, 4>;

template <int Size>
struct Split {
  uint32_t high[Size], low[Size];
};

constexpr uint32_t kTf32Bits = 0xffffe000;

__device__ inline uint32_t round_to_tf32(float value) {
#if __CUDA_ARCH__ >= 900
  uint32_t bits;
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
#else
  return (__float_as_uint(value) + 0x1000) & kTf32Bits;
#endif
}

template <int Size, class High>
__device__ Split<Size> split(const float (&values)[Size], High high_part) {
  Split<Size> parts;
#pragma unroll
  for (int i = 0; i < Size; ++i) {
    parts.high[i] = high_part(values[i]);
    parts.low[i] = __float_as_uint(values[i] - __uint_as_float(parts.high[i]));
  }
  return parts;
}

template <int Size>
__device__ Split<Size> split_rounded(const float (&values)[Size]) {
  return split(values, [](float value) { return round_to_tf32(value); });
}

/// Never overflows, so a product with zero is zero for any finite value.
template <int Size>
__device__ Split<Size> split_truncated(const float (&values)[Size]) {
  return split(values, [](float value) { return __float_as_uint(value) & kTf32Bits; });
}

__device__ inline void mma([[maybe_unused]] Accumulator& sum, [[maybe_unused]] const uint32_t (&left)[4],
                           [[maybe_unused]] const uint32_t (&right)[2]) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), "r"(right[1]));
#endif
}

__device__ inline void add_corrections(Accumulator& sum, const Split<4>& left, const Split<2>& right) {
  mma(sum, left.low, right.high);
  mma(sum, left.high, right.low);
}

__device__ inline void add_leading(Accumulator& sum, const Split<4>& left, const Split<2>& right) {
  mma(sum, left.high, right.high);
}

/// A long sum of products. Tensor cores truncate at every addition, so the small terms are kept from the large ones.
struct ProductSum {
  Accumulator leading = {}, corrections = {};

  __device__ void add(const Split<4>& left, const Split<2>& right) {
    add_corrections(corrections, left, right);
    add_leading(leading, left, right);
  }
  __device__ float operator[](int index) const { return leading[index] + corrections[index]; }
};

/// Starts to copy four floats to shared memory, or zeros where they do not exist.
__device__ inline void start_copy([[maybe_unused]] float* to, [[maybe_unused]] const float* from,
                                  [[maybe_unused]] bool exists) {
#if __CUDA_ARCH__ >= 800
  const uint32_t address = shared_address(to);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(exists ? 16 : 0)
               : "memory");
#endif
}

/// Waits for all the copies that this warp has started.
__device__ inline void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncwarp();
}

}  // namespace fusebench::cuda
