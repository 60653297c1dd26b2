// Hopper's warpgroup products in TF32: four warps multiply 64 rows in their registers by a panel in shared memory.
//
// Each warp has 16 of the rows, dealt to its lanes as for mma.m16n8k8 (MmaLane). The result is that instruction's too,
// once for each 8 columns. The products run behind the warps' backs, and ignore an operand's 13 lowest bits.
#pragma once

#include "cuda/kernels/tf32.cuh"

namespace fusebench::cuda {

constexpr int kWarpgroup = 4 * kWarp;
/// The terms of one product's sums.
constexpr int kDepth = 8;

/// A right operand: a row for each column of the result, with its 32 terms in the 128-byte swizzle.
template <int Rows>
struct alignas(1024) Panel {
  static constexpr int kTerms = 32;
  float values[Rows][kTerms];

  __device__ float& operator()(int row, int term) { return values[row][term ^ row % 8 * 4]; }

  /// Of the `step`th 8 terms, in the rows from `first_row`, which is a multiple of 8.
  __device__ uint64_t descriptor(int first_row, int step) const {
    constexpr uint64_t kSwizzle = uint64_t{1} << 62, kEightRows = uint64_t{8 * sizeof(values[0]) / 16} << 32;
    const uint32_t start = (shared_address(this) & 0x3ffff) / 16;
    return kSwizzle | kEightRows | (start + (first_row * kTerms + step * kDepth) / 4);
  }
};

/// Stores 16 terms of 8 rows. A lane brings terms k, k + 4, k + 8 and k + 12 of its row.
template <int Rows>
__device__ void store_rows(Panel<Rows>& panel, int first_row, int first_term, const uint32_t (&terms)[4]) {
  const int lane = MmaLane().index;
  const uint32_t address = shared_address(&panel(first_row + lane % 8, first_term + lane / 8 * 4));
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};" ::"r"(address), "r"(terms[0]),
               "r"(terms[1]), "r"(terms[2]), "r"(terms[3])
               : "memory");
}

/// Keeps the compiler from moving work on these registers across a fence or a wait.
template <int Size>
__device__ void hold(float (&values)[Size]) {
#pragma unroll
  for (float& value : values) asm volatile("" : "+f"(value));
}

/// Comes between writing operands' registers and the products that read them.
template <class... Operands>
__device__ void begin_products(Operands&... operands) {
  (hold(operands), ...);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

/// Makes a batch of the products started since the last one.
__device__ inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits for all batches but the last `Running`. Until then, neither their sums nor their operands may be touched.
template <int Running = 0, class... Sums>
__device__ void finish_products(Sums&... sums) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Running) : "memory");
  (hold(sums), ...);
}

#define FUSEBENCH_4_SUMS(at) "+f"(sums[at]), "+f"(sums[(at) + 1]), "+f"(sums[(at) + 2]), "+f"(sums[(at) + 3])
#define FUSEBENCH_16_SUMS(at) \
  FUSEBENCH_4_SUMS(at), FUSEBENCH_4_SUMS((at) + 4), FUSEBENCH_4_SUMS((at) + 8), FUSEBENCH_4_SUMS((at) + 12)
#define FUSEBENCH_OPERANDS                                                                     \
  "r"(__float_as_uint(left[0])), "r"(__float_as_uint(left[1])), "r"(__float_as_uint(left[2])), \
      "r"(__float_as_uint(left[3])), "l"(right), "r"(int{add})

/// Starts sums = left · right, or adds that to them. `left` is four values, and the result has 2 · Size columns.
template <int Size>
__device__ void start_product(float (&sums)[Size], const float* left, uint64_t right, bool add = true) {
  static_assert(Size == 32 || Size == 48);
  if constexpr (Size == 32) {
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %37, 0; wgmma.mma_async.sync.aligned.m64n64k8.f32.tf32.tf32 "
        "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,"
        "%29,%30,%31}, {%32,%33,%34,%35}, %36, p, 1, 1; }"
        : FUSEBENCH_16_SUMS(0), FUSEBENCH_16_SUMS(16)
        : FUSEBENCH_OPERANDS);
  } else {
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %53, 0; wgmma.mma_async.sync.aligned.m64n96k8.f32.tf32.tf32 "
        "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,"
        "%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47}, {%48,%49,%50,%51}, %52, p, 1, "
        "1; }"
        : FUSEBENCH_16_SUMS(0), FUSEBENCH_16_SUMS(16), FUSEBENCH_16_SUMS(32)
        : FUSEBENCH_OPERANDS);
  }
}

#undef FUSEBENCH_4_SUMS
#undef FUSEBENCH_16_SUMS
#undef FUSEBENCH_OPERANDS

/// What a product ignores of a value. The value itself serves as its high part.
__device__ inline float low_part(float value) { return value - __uint_as_float(__float_as_uint(value) & kTf32Bits); }

/// Where a result has the element that a left operand has at `index`. An operand alternates between a lane's two rows,
/// and a result between its two columns, so a result can be the next operand without leaving its lane.
__device__ constexpr int in_result(int index) { return index / 4 * 4 + index % 2 * 2 + index / 2 % 2; }

}  // namespace fusebench::cuda
