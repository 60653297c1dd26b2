// Products at f32 accuracy on the f16 tensor cores, which are twice as fast as the TF32 ones. They need sm_80.
//
// A row is scaled by a power of two so that its largest element nearly fills f16's range, and then split as high + low.
// That keeps 22 bits of each element, or 2^-38 of the largest.
#pragma once

#include <cuda_fp16.h>

#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {

/// The factor that takes a row to below 2^15, and its inverse. Both stay normal numbers.
struct RowScale {
  float factor, inverse;

  __device__ explicit RowScale(float largest) {
    constexpr int kBias = 127, kTarget = 14, kFractionBits = 23;
    const int shift = max(static_cast<int>(__float_as_uint(largest) >> kFractionBits) - kBias - kTarget, 1 - kBias);
    factor = __int_as_float((kBias - shift) << kFractionBits);
    inverse = __int_as_float((kBias + shift) << kFractionBits);
  }
};

/// Two neighbours' high parts, and their low ones.
struct HalfPair {
  uint32_t high, low;

  __device__ HalfPair(float first, float second) {
    const half2 rounded = __floats2half2_rn(first, second);
    const half2 rest = __floats2half2_rn(first - __low2float(rounded), second - __high2float(rounded));
    high = reinterpret_cast<const uint32_t&>(rounded), low = reinterpret_cast<const uint32_t&>(rest);
  }
};

/// mma.m16n8k16. A lane has two pairs of its right column, and the same two of two rows, in turn, on the left.
__device__ inline void mma_f16([[maybe_unused]] Pack<float, 4>& sum, [[maybe_unused]] const Pack<uint32_t, 4>& rows,
                               [[maybe_unused]] const uint32_t* column) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3]), "r"(column[0]), "r"(column[1]));
#endif
}

}  // namespace fusebench::cuda
