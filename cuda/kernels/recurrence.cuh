// What the kernels that walk or chunk a sequence share.
#pragma once

#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {

/// One place in an operand [S,T,...], moving along the tokens. Cheaper than working out each address anew.
template <class T>
struct Cursor {
  T* address;
  uint32_t stride;

  __device__ T* ahead(uint32_t tokens) const { return address + uint64_t{stride} * tokens; }
  __device__ void advance(uint32_t tokens) { address = ahead(tokens); }
};

/// `column` counts along the last axis, which must be contiguous.
template <class T, int Rank>
__device__ Cursor<T> cursor(const Tensor<T, Rank>& operand, uint32_t seq, uint32_t token, uint32_t row,
                            uint32_t column = 0) {
  return {operand.at(seq, token, row) + column, operand.stride[1]};
}

template <class... Cursors>
__device__ void advance_all(uint32_t tokens, Cursors&... cursors) {
  (cursors.advance(tokens), ...);
}

/// Sums each of `Rows` values over a team, and leaves lane l with the sum of row l % Rows. Every exchange halves the
/// rows that a lane still carries, so this takes fewer shuffles than a lane_sum a row.
template <int Lanes, int Rows>
__device__ float row_sums(float (&values)[Rows]) {
#pragma unroll
  for (int half = Rows / 2; half > 0; half /= 2) {
    const bool upper = threadIdx.x & half;
#pragma unroll
    for (int row = 0; row < half; ++row) {
      const float kept = upper ? values[row + half] : values[row];
      const float given = upper ? values[row] : values[row + half];
      values[row] = kept + __shfl_xor_sync(kAllLanes, given, half);
    }
  }
#pragma unroll
  for (int distance = Rows; distance < Lanes; distance *= 2)
    values[0] += __shfl_xor_sync(kAllLanes, values[0], distance);
  return values[0];
}

}  // namespace fusebench::cuda
