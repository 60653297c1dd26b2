// One row of a mask op: which cells its picks keep, and how a tile of it is written.
//
// A tile's kept cells are bits in shared memory. Every cell is then written exactly once, in 16-byte packs that are
// aligned in memory even where the row is not, and the mask is read only for packs that keep something.
#pragma once

#include "cases/ops/mask_step.hpp"
#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {

/// 8 KiB of bits for f16: small enough never to limit occupancy, long enough that few tiles reread a row's picks.
constexpr int kTilePacks = 8192;

/// Masks are moved as bits, so that NaN payloads and −0 survive.
template <class Bits>
constexpr Bits kMinusInfinity = static_cast<Bits>(sizeof(Bits) == 2 ? 0xfc00U : 0xff800000U);

template <class Bits>
struct MaskArgs {
  Tensor<const Bits, 4> mask;
  Tensor<const int32_t, 4> picks;
  Tensor<const float, 4> score;
  Tensor<const int32_t, 2> blocks;
  Tensor<const int32_t, 4> extra;
  Tensor<Bits, 4> out;
  uint32_t n_head, n_tokens, n_kv, choices, k, n_extra;
  uint32_t mask_size[3];
  uint32_t pieces_per_pick;  // a piece is one cell, or four if `packed_blocks`
  bool packed_blocks;
  uint32_t packs_per_row, packs_per_block, blocks_per_row;
};

template <class Bits>
MaskArgs<Bits> mask_args(const Plan& plan, const Step& step, int64_t block_packs) {
  const MaskSizes size(step);
  const auto u32 = [](int64_t value) { return static_cast<uint32_t>(value); };
  const Dims& mask = step["mask"].shape;
  const bool packed = size.block > 0 && step["blocks"].is_vectorizable();
  const int64_t row_packs = packs_per_row(step["out"]);
  return {bind(plan, step, "mask"),
          bind(plan, step, "picks"),
          bind(plan, step, "score"),
          bind(plan, step, "blocks"),
          bind(plan, step, "extra"),
          bind(plan, step, "out"),
          u32(size.n_head),
          u32(size.n_tokens),
          u32(size.n_kv),
          u32(size.choices),
          u32(size.k),
          u32(size.n_extra),
          {u32(mask[0]), u32(mask[1]), u32(mask[2])},
          u32(packed ? size.block / 4 : std::max<int64_t>(size.block, 1)),
          packed,
          u32(row_packs),
          u32(block_packs),
          u32(ceil_div(row_packs, block_packs))};
}

template <class Bits>
class MaskRow {
 public:
  __device__ MaskRow(const MaskArgs<Bits>& args, uint32_t row)
      : args_(args),
        seq_(row / args.n_tokens / args.n_head),
        head_(row / args.n_tokens % args.n_head),
        token_(row % args.n_tokens),
        mask_(args.mask.at(seq_ % args.mask_size[0], head_ % args.mask_size[1], token_ % args.mask_size[2])),
        out_(args.out.at(seq_, head_, token_)) {}

  __device__ const MaskArgs<Bits>& args() const { return args_; }
  __device__ const float* scores() const { return args_.score.at(seq_, head_, token_); }
  __device__ const Bits& mask(uint32_t cell) const { return mask_[uint64_t{cell} * args_.mask.stride[3]]; }
  __device__ Bits& out(uint32_t cell) const { return out_[uint64_t{cell} * args_.out.stride[3]]; }

  /// Calls `keep(cell)`, which must ignore cells outside the row, for one piece of a pick that is live if `live`.
  template <class Keep>
  __device__ void keep_piece(uint32_t pick, uint32_t piece, bool live, const Keep& keep) const {
    if (args_.packed_blocks) {
      const auto cells = load_pack<4>(args_.blocks.at(pick) + 4 * piece);
#pragma unroll
      for (int i = 0; i < 4; ++i) keep(live ? cells[i] : -1);
    } else {
      const int32_t cell = args_.blocks.data ? args_.blocks(pick, piece) : pick;
      keep(live ? cell : -1);
    }
  }

  /// The block shares out the row's given picks and its extra cells.
  template <class Keep>
  __device__ void keep_given_picks(const Keep& keep) const {
    const int32_t extra = first_extra();
#pragma unroll 4
    for (uint32_t item = threadIdx.x; item < args_.k * args_.pieces_per_pick; item += blockDim.x) {
      const uint32_t pick = args_.picks(seq_, head_, token_, item / args_.pieces_per_pick);
      // A pick out of range reads pick 0 in vain. That keeps the score and the cells in flight together.
      const uint32_t safe = pick < args_.choices ? pick : 0;
      const float score = args_.score.data ? args_.score(seq_, head_, token_, safe) : 0;
      keep_piece(safe, item % args_.pieces_per_pick, pick < args_.choices && score > -INFINITY, keep);
    }
    keep_extra(extra, keep);
  }

  /// This thread's first extra cell, to be fetched well before keep_extra() needs it.
  __device__ int32_t first_extra() const {
    return threadIdx.x < args_.n_extra ? args_.extra(seq_, head_, token_, threadIdx.x) : -1;
  }

  template <class Keep>
  __device__ void keep_extra(int32_t first, const Keep& keep) const {
    keep(first);
    for (uint32_t j = threadIdx.x + blockDim.x; j < args_.n_extra; j += blockDim.x)
      keep(args_.extra(seq_, head_, token_, j));
  }

 private:
  const MaskArgs<Bits>& args_;
  uint32_t seq_, head_, token_;
  const Bits* mask_;
  Bits* out_;
};

template <class Bits>
class MaskTile {
 public:
  static constexpr int kWidth = 16 / sizeof(Bits);
  static constexpr int kWords = kTilePacks * kWidth / 32;
  using Cells = Pack<Bits, kWidth>;

  __device__ MaskTile(const MaskRow<Bits>& row, uint32_t* kept, uint32_t first_pack, uint32_t packs)
      : row_(row), kept_(kept), packs_(packs) {
    const uint32_t lead = row.args().out.stride[3] == 1 ? misalignment(&row.out(0)) : 0;
    first_cell_ = first_pack * kWidth - lead;  // may wrap below 0, as the cells before the row's start do
    packed_out_ = row.args().out.stride[3] == 1;
    packed_mask_ = row.args().mask.stride[3] == 1 && misalignment(&row.mask(0)) == lead;
  }

  /// A barrier must come between each of clear, keep and write.
  __device__ void clear() const {
    for (uint32_t word = threadIdx.x; word * 32 < packs_ * kWidth; word += blockDim.x) kept_[word] = 0;
  }

  __device__ void operator()(uint32_t cell) const {
    const uint32_t bit = cell - first_cell_;
    if (cell < row_.args().n_kv && bit < packs_ * kWidth) atomicOr(&kept_[bit / 32], 1U << bit % 32);
  }

  /// The mask under a pack. It is only sure to be read at the cells that `wanted` has bits for.
  __device__ Cells read(uint32_t pack, uint32_t wanted) const {
    const uint32_t cell = first_cell_ + pack * kWidth;
    Cells cells{};
    if (wanted == 0) return cells;
    if (packed_mask_ && is_whole(cell)) return load_pack<kWidth>(&row_.mask(0) + cell);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      if ((wanted >> i & 1) && cell + i < row_.args().n_kv) cells[i] = row_.mask(cell + i);
    }
    return cells;
  }

  __device__ void write(uint32_t pack, Cells cells) const {
    const uint32_t cell = first_cell_ + pack * kWidth;
    const uint32_t kept = kept_in(pack);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) cells[i] = kept >> i & 1 ? cells[i] : kMinusInfinity<Bits>;
    if (packed_out_ && is_whole(cell)) return store_pack(&row_.out(0) + cell, cells);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      if (cell + i < row_.args().n_kv) row_.out(cell + i) = cells[i];
    }
  }

  __device__ void write_all() const {
    constexpr int kInFlight = 4;
    for (uint32_t first = threadIdx.x; first < packs_; first += kInFlight * blockDim.x) {
      Cells cells[kInFlight];
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
        if (const uint32_t pack = first + j * blockDim.x; pack < packs_) cells[j] = read(pack, kept_in(pack));
      }
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
        if (const uint32_t pack = first + j * blockDim.x; pack < packs_) write(pack, cells[j]);
      }
    }
  }

 private:
  __device__ static uint32_t misalignment(const Bits* cell) {
    return reinterpret_cast<uintptr_t>(cell) % 16 / sizeof(Bits);
  }
  __device__ bool is_whole(uint32_t cell) const { return cell < row_.args().n_kv && cell + kWidth <= row_.args().n_kv; }
  __device__ uint32_t kept_in(uint32_t pack) const {
    return (kept_[pack * kWidth / 32] >> (pack * kWidth % 32)) & ((1U << kWidth) - 1);
  }

  const MaskRow<Bits>& row_;
  uint32_t* kept_;
  uint32_t packs_;
  uint32_t first_cell_;
  bool packed_out_;
  bool packed_mask_;
};

}  // namespace fusebench::cuda
