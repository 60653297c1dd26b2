// One row of a mask op, and which cells its picks keep.
#pragma once

#include "core/kernels/mask_step.hpp"
#include "cuda/kernels/common.cuh"
#include "cuda/kernels/divisor.cuh"

namespace fusebench::cuda {

/// Masks are moved as bits, so that NaN payloads and −0 survive.
template <class Bits>
constexpr Bits kMinusInfinity = static_cast<Bits>(sizeof(Bits) == 2 ? 0xfc00U : 0xff800000U);

/// The cells that a thread takes at once: four of a pick's if they can be read so, or else one.
using Piece = Pack<uint32_t, 4>;
constexpr uint32_t kNoCell = ~0U;

__device__ inline Piece lone_cell(uint32_t cell) { return {cell, kNoCell, kNoCell, kNoCell}; }

template <class Bits>
struct MaskArgs {
  Tensor<const Bits, 4> mask;
  Tensor<const uint32_t, 4> picks;  // unsigned, so that one comparison finds what is out of range
  Tensor<const float, 4> score;
  Tensor<const uint32_t, 2> blocks;
  Tensor<const uint32_t, 4> extra;
  Tensor<Bits, 4> out;
  uint32_t n_kv, choices, k, cells_per_pick, n_extra;
  uint32_t packs_per_row, whole_rows, packs_per_block;
  Divisor blocks_per_row, n_head, n_tokens, pieces_per_pick, mask_size[3];
  bool packed_blocks;
};

template <class Bits>
MaskArgs<Bits> mask_args(const Plan& plan, const Step& step, const RowShares& shares) {
  const MaskSizes size(step);
  const auto u32 = [](int64_t value) { return static_cast<uint32_t>(value); };
  const Dims& mask = step["mask"].shape;
  const bool packed = size.block > 0 && step["blocks"].is_vectorizable();
  return {.mask = bound(plan, step, "mask"),
          .picks = bound(plan, step, "picks"),
          .score = bound(plan, step, "score"),
          .blocks = bound(plan, step, "blocks"),
          .extra = bound(plan, step, "extra"),
          .out = bound(plan, step, "out"),
          .n_kv = u32(size.n_kv),
          .choices = u32(size.choices),
          .k = u32(size.k),
          .cells_per_pick = u32(std::max<int64_t>(size.block, 1)),
          .n_extra = u32(size.n_extra),
          .packs_per_row = u32(packs_per_row(step["out"])),
          .whole_rows = u32(shares.whole_rows),
          .packs_per_block = u32(shares.packs_per_block),
          .blocks_per_row = Divisor(shares.blocks_per_row),
          .n_head = Divisor(size.n_head),
          .n_tokens = Divisor(size.n_tokens),
          .pieces_per_pick = Divisor(packed ? size.block / 4 : std::max<int64_t>(size.block, 1)),
          .mask_size = {Divisor(mask[0]), Divisor(mask[1]), Divisor(mask[2])},
          .packed_blocks = packed};
}

/// A row as a block of `Threads` threads sees it. A `Keeper` has `keep(piece)` and `keep_cell(cell)`, which must
/// ignore cells outside the row, and `wants(piece)`, which is false if keeping it would do nothing.
template <class Bits, int Threads>
class MaskRow {
 public:
  __device__ MaskRow(const MaskArgs<Bits>& args, uint32_t row) : args_(args) {
    const uint32_t seq = row / args.n_tokens / args.n_head;
    const uint32_t head = row / args.n_tokens % args.n_head;
    const uint32_t token = row % args.n_tokens;
    mask_ = args.mask.at(seq % args.mask_size[0], head % args.mask_size[1], token % args.mask_size[2]);
    picks_ = args.picks.at(seq, head, token);
    scores_ = args.score.at(seq, head, token);
    extra_ = args.extra.at(seq, head, token);
    out_ = args.out.at(seq, head, token);
  }

  __device__ const MaskArgs<Bits>& args() const { return args_; }
  __device__ const float* scores() const { return scores_; }
  __device__ const Bits& mask(uint32_t cell) const { return mask_[uint64_t{cell} * args_.mask.stride[3]]; }
  __device__ Bits& out(uint32_t cell) const { return out_[uint64_t{cell} * args_.out.stride[3]]; }

  __device__ Piece piece_of(uint32_t pick, uint32_t piece) const {
    if (args_.packed_blocks) return load_pack<4>(args_.blocks.at(pick) + 4 * piece);
    return lone_cell(args_.blocks.data ? args_.blocks(pick, piece) : pick);
  }

  /// The block shares out the row's given picks and its extra cells.
  template <class Keeper>
  __device__ void keep_given_picks(const Keeper& keeper) const {
    const uint32_t extra = first_extra();
    if (!args_.blocks.data && !args_.score.data && args_.k > Threads) {
      keep_many_cells(keeper);
    } else {
      keep_live_pieces(keeper);
    }
    keep_extra(extra, keeper);
  }

  /// This thread's first extra cell, to be fetched well before keep_extra() needs it.
  __device__ uint32_t first_extra() const { return threadIdx.x < args_.n_extra ? extra(threadIdx.x) : kNoCell; }

  template <class Keeper>
  __device__ void keep_extra(uint32_t first, const Keeper& keeper) const {
    if (first != kNoCell) keeper.keep_cell(first);
#pragma unroll 1
    for (uint32_t j = threadIdx.x + Threads; j < args_.n_extra; j += Threads) keeper.keep_cell(extra(j));
  }

 private:
  /// Where the picks are the cells, nothing else has to be read.
  template <class Keeper>
  __device__ void keep_many_cells(const Keeper& keeper) const {
    constexpr int kInFlight = 4;
#pragma unroll 1
    for (uint32_t first = threadIdx.x; first < args_.k; first += kInFlight * Threads) {
      uint32_t cells[kInFlight];
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) cells[j] = pick_at(first + j * Threads);
#pragma unroll
      for (const uint32_t cell : cells) keeper.keep_cell(cell);
    }
  }

  template <class Keeper>
  __device__ void keep_live_pieces(const Keeper& keeper) const {
    const Divisor& pieces = args_.pieces_per_pick;
#pragma unroll 1
    for (uint32_t item = threadIdx.x; item / pieces < args_.k; item += Threads) {
      const uint32_t pick = pick_at(item / pieces);
      if (pick >= args_.choices) continue;
      // Only the tile that keeps a pick needs its score. Blocks mostly lie in order, so that tile can fetch it early.
      const bool is_likely = keeper.wants(lone_cell(pick * args_.cells_per_pick));
      const float early_score = is_likely ? score_of(pick) : 0;
      const Piece piece = piece_of(pick, item % pieces);
      if (keeper.wants(piece) && (is_likely ? early_score : score_of(pick)) > -INFINITY) keeper.keep(piece);
    }
  }

  __device__ uint32_t pick_at(uint32_t j) const {
    return j < args_.k ? picks_[uint64_t{j} * args_.picks.stride[3]] : kNoCell;
  }
  __device__ float score_of(uint32_t pick) const {
    return args_.score.data ? scores_[uint64_t{pick} * args_.score.stride[3]] : 0;
  }
  __device__ uint32_t extra(uint32_t j) const { return extra_[uint64_t{j} * args_.extra.stride[3]]; }

  const MaskArgs<Bits>& args_;
  const Bits* mask_;
  const uint32_t* picks_;
  const float* scores_;
  const uint32_t* extra_;
  Bits* out_;
};

}  // namespace fusebench::cuda
