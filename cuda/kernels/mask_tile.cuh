// How a tile of a mask's row is written.
//
// Its kept cells are bits in shared memory. Every cell is then written exactly once, in 16-byte packs that are aligned
// in memory even where the row is not, and the mask is read only for packs that keep something.
#pragma once

#include "cuda/kernels/mask_row.cuh"

namespace fusebench::cuda {

/// 8 KiB of bits for f16: small enough never to limit occupancy, long enough that few tiles reread a row's picks.
constexpr int kTilePacks = 8192;

/// With `WholePacks`, both the mask and the output have only whole, aligned ones, and the code for the rest is gone.
template <class Bits, int Threads, bool WholePacks>
class MaskTile {
 public:
  static constexpr int kWidth = 16 / sizeof(Bits);
  static constexpr int kWords = kTilePacks * kWidth / 32;
  /// As words, since 16-bit values would take a register each.
  using Cells = Pack<uint32_t, 4>;

  __device__ MaskTile(const MaskRow<Bits, Threads>& row, uint32_t* kept, uint32_t first_pack, uint32_t packs)
      : row_(row), kept_(kept), packs_(packs), first_cell_(first_pack * kWidth - lead()) {}

  /// A barrier must come between each of clear, keep and write.
  __device__ void clear() const {
    for (uint32_t word = threadIdx.x; word * 32 < packs_ * kWidth; word += Threads) kept_[word] = 0;
  }

  __device__ bool wants(const Piece& piece) const {
    return min(min(bit_of(piece[0]), bit_of(piece[1])), min(bit_of(piece[2]), bit_of(piece[3]))) < packs_ * kWidth;
  }

  /// Bits may be set for cells outside the row, which write() ignores.
  __device__ void keep_cell(uint32_t cell) const { set_bits(bit_of(cell), 1); }

  __device__ void keep(const Piece& piece) const {
    const uint32_t first = piece[0];
    const bool is_run = piece[1] == first + 1 && piece[2] == first + 2 && piece[3] == first + 3;
    if (is_run && bit_of(first) % 4 == 0) return set_bits(bit_of(first), 0xf);
#pragma unroll
    for (const uint32_t cell : piece.values) keep_cell(cell);
  }

  /// The mask under a pack, if it is wanted.
  __device__ Cells read(uint32_t pack, bool is_wanted) const {
    const uint32_t cell = first_cell_ + pack * kWidth;
    Cells cells{};
    if (!is_wanted) return cells;
    if (WholePacks || (row_.args().mask.stride[3] == 1 && misalignment(row_.mask(0)) == lead() && is_whole(cell))) {
      cells = load_pack<4>(reinterpret_cast<const uint32_t*>(&row_.mask(0) + cell));
    } else {
      // Clamped, not guarded: under a branch, each load would be waited for before the next is issued.
#pragma unroll
      for (int i = 0; i < kWidth; ++i)
        cells[i / kPerWord] |= uint32_t{row_.mask(min(cell + i, row_.args().n_kv - 1))} << shift_of(i);
    }
    return cells;
  }

  __device__ void write(uint32_t pack, Cells cells) const {
    constexpr uint32_t kDropped = kMinusInfinity<Bits> * (kPerWord == 2 ? 0x10001U : 1U);
    const uint32_t cell = first_cell_ + pack * kWidth;
    const uint32_t kept = kept_in(pack);
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      const uint32_t bits = kept >> (word * kPerWord);
      const uint32_t keeps = kPerWord == 2 ? (bits & 1) * 0xffff + (bits & 2) * 0x7fff8000 : (bits & 1) * ~0U;
      cells[word] = (cells[word] & keeps) | (kDropped & ~keeps);
    }
    if (WholePacks || (row_.args().out.stride[3] == 1 && is_whole(cell))) {
      store_pack(reinterpret_cast<uint32_t*>(&row_.out(0) + cell), cells);
    } else {
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        if (cell + i < row_.args().n_kv) row_.out(cell + i) = static_cast<Bits>(cells[i / kPerWord] >> shift_of(i));
      }
    }
  }

  __device__ void write_all() const {
    constexpr int kInFlight = WholePacks ? 4 : 2;
    for (uint32_t first = threadIdx.x; first < packs_; first += kInFlight * Threads) {
      Cells cells[kInFlight];
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
        const uint32_t pack = first + j * Threads;
        cells[j] = read(pack, pack < packs_ && kept_in(pack) != 0);
      }
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
        if (const uint32_t pack = first + j * Threads; pack < packs_) write(pack, cells[j]);
      }
    }
  }

 private:
  static constexpr int kPerWord = kWidth / 4;

  __device__ static int shift_of(int cell) { return cell % kPerWord * 16; }
  __device__ static uint32_t misalignment(const Bits& cell) {
    return reinterpret_cast<uintptr_t>(&cell) % 16 / sizeof(Bits);
  }
  /// The cells that the row's first pack has before the row starts.
  __device__ uint32_t lead() const {
    return !WholePacks && row_.args().out.stride[3] == 1 ? misalignment(row_.out(0)) : 0;
  }
  __device__ uint32_t bit_of(uint32_t cell) const { return cell - first_cell_; }
  __device__ void set_bits(uint32_t first, uint32_t run) const {
    if (first < packs_ * kWidth) atomicOr(&kept_[first / 32], run << first % 32);
  }
  __device__ bool is_whole(uint32_t cell) const { return cell < row_.args().n_kv && cell + kWidth <= row_.args().n_kv; }
  __device__ uint32_t kept_in(uint32_t pack) const {
    return (kept_[pack * kWidth / 32] >> (pack * kWidth % 32)) & ((1U << kWidth) - 1);
  }

  const MaskRow<Bits, Threads>& row_;
  uint32_t* kept_;
  uint32_t packs_;
  uint32_t first_cell_;  // may wrap below 0, as the cells before the row's start do
};

/// Calls `planner.template operator()<Bits, WholePacks>()` with the types that fit the step. A kernel that selects
/// reads the scores in packs too.
template <class Planner>
void with_tile_types(const Step& step, const Planner& planner) {
  const auto with_bits = [&]<class Bits>(Bits) {
    if (step.is_vectorizable({"mask", "out"}) && (step.has("picks") || step["score"].is_vectorizable()))
      return planner.template operator()<Bits, true>();
    planner.template operator()<Bits, false>();
  };
  step["out"].type == DType::f16 ? with_bits(uint16_t{}) : with_bits(uint32_t{});
}

}  // namespace fusebench::cuda
