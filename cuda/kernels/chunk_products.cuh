// The matrix products that the chunked scan and the chunked delta net are made of.
#pragma once

#include "cuda/kernels/chunk_tiles.cuh"

namespace fusebench::cuda::chunked {

/// Adds left·tokensᵀ, with a sum for each half of the tokens.
__device__ inline void add_dot_products(ProductSum (&sums)[2], Band left, Band tokens) {
#pragma unroll
  for (int n = 0; n < 8; n += 2) {
    const Split<4> rows = split_rounded({left(0, n), left(1, n), left(0, n + 1), left(1, n + 1)});
#pragma unroll
    for (int half = 0; half < 2; ++half) sums[half].add(rows, split_truncated({tokens(half, n), tokens(half, n + 1)}));
  }
}

/// How much of each source token of a chunk reaches each target token. Its fourth 8×8 block is all future.
struct Mixing {
  Split<2> early_to_early, early_to_late, late_to_late;
};

/// The results of two MMAs, channels by tokens, for the halves of a chunk.
__device__ inline Patch as_patch(Accumulator early, Accumulator late) {
  return {{{early[0], early[2]}, {early[1], early[3]}, {late[0], late[2]}, {late[1], late[3]}}};
}

__device__ inline Patch mix(const Mixing& mixing, Patch x) {
  const Split<4> early = split_half(x, 0);
  const Split<4> late = split_half(x, 1);
  Accumulator sums[2] = {};
  add_corrections(sums[0], early, mixing.early_to_early);
  add_corrections(sums[1], early, mixing.early_to_late);
  add_corrections(sums[1], late, mixing.late_to_late);
  add_leading(sums[0], early, mixing.early_to_early);
  add_leading(sums[1], early, mixing.early_to_late);
  add_leading(sums[1], late, mixing.late_to_late);
  return as_patch(sums[0], sums[1]);
}

/// Takes one band of states to the end of the chunk. The state itself never passes through the tensor cores' truncating
/// adder.
template <class Rows>
__device__ void advance_band(Band& band, const Rows& B, int first_state, const Split<4> (&weighted_x)[2], float decay) {
  Pack<float, 4> b[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) b[i] = load_pack<4>(&B[lane_token(i)][first_state + 4 * MmaLane().row]);
#pragma unroll
  for (int n = 0; n < 4; ++n) {
    const Split<2> early = split_rounded({b[0][n], b[1][n]});
    const Split<2> late = split_rounded({b[2][n], b[3][n]});
    Accumulator added = {};
    add_corrections(added, weighted_x[0], early);
    add_corrections(added, weighted_x[1], late);
    add_leading(added, weighted_x[0], early);
    add_leading(added, weighted_x[1], late);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      float& state = band(i / 2, n + 4 * (i % 2));
      state = fmaf(state, decay, added[i]);
    }
  }
}

/// Calls `visit(pack, its address)` for a lane's share of a tile's state. `first` is the tile's first row.
template <int Bands, class T, class Visit>
__device__ void for_each_pack(Band (&bands)[Bands], T* first, uint32_t row_stride, Visit visit) {
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    T* const own = first + uint64_t{row_stride} * (lane_channel(0) + row) + 8 * MmaLane().k;
#pragma unroll
    for (int i = 0; i < 2 * Bands; ++i) visit(bands[i / 2].values[row][i % 2], own + i / 2 * kBand + i % 2 * 4);
  }
}

}  // namespace fusebench::cuda::chunked
