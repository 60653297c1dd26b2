// top_k_mask. A block owns one tile of one row, and looks through all the row's picks for cells that fall in it.
//
// Prefill is bound by writing the output, and by fetching each pick's score from a line of its own. Decode is bound by
// a chain of dependent loads (pick, then cells, then the mask), so a lone row is cut into tiles of one pack a thread,
// and each thread fetches its mask before it knows whether it will need it.
#include "cuda/kernels/mask_tile.cuh"

namespace fusebench::cuda {
namespace {

/// A thread for each of the 512 picks that most models have.
constexpr int kThreads = 512;
constexpr int kBlocksPerSm = 2;
/// Longer tiles leave SMs idle at the end, and shorter ones reread the picks too often.
constexpr int kLongestTile = kTilePacks / 2;
/// Upstream has half as many, which on an H100 is up to twice as slow.
constexpr int kSimpleThreads = 1024;

/// That an SM is sure to hold. Prefill wants them all.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
constexpr int kResidentThreads = 2048;
#else
constexpr int kResidentThreads = 1024;
#endif

template <class Bits, bool WholePacks, bool OnePackEach>
__global__ void __launch_bounds__(kThreads, OnePackEach ? 2 : kResidentThreads / kThreads)
    mask_tiles(const __grid_constant__ MaskArgs<Bits> args) {
  using Tile = MaskTile<Bits, kThreads, WholePacks>;
  __shared__ uint32_t kept[Tile::kWords];
  const MaskRow<Bits, kThreads> row(args, blockIdx.x / args.blocks_per_row);
  const uint32_t first_pack = blockIdx.x % args.blocks_per_row * args.packs_per_block;
  const uint32_t packs = min(args.packs_per_block, args.packs_per_row - first_pack);
  const Tile tile(row, pinned(kept), first_pack, packs);
  tile.clear();
  __syncthreads();
  wait_for_previous_kernel();
  release_next_kernel();

  const auto cells = tile.read(threadIdx.x, OnePackEach && threadIdx.x < packs);
  row.keep_given_picks(tile);
  __syncthreads();
  if (!OnePackEach) return tile.write_all();
  if (threadIdx.x < packs) tile.write(threadIdx.x, cells);
}

template <class Row>
struct Scatterer {
  const Row& row;

  __device__ bool wants(const Piece& /*piece*/) const { return true; }
  __device__ void keep_cell(uint32_t cell) const {
    if (cell < row.args().n_kv) row.out(cell) = row.mask(cell);
  }
  __device__ void keep(const Piece& piece) const {
#pragma unroll
    for (const uint32_t cell : piece.values) keep_cell(cell);
  }
};

/// `simple`: a block fills its row with −∞, 16 bytes at a time if it can, then scatters the kept cells over it.
template <class Bits, bool WholePacks>
__global__ void fill_then_scatter(const __grid_constant__ MaskArgs<Bits> args) {
  const MaskRow<Bits, kSimpleThreads> row(args, blockIdx.x);
  wait_for_previous_kernel();
  release_next_kernel();
  constexpr int kCells = WholePacks ? 16 / sizeof(Bits) : 1;
  Pack<Bits, kCells> dropped;
#pragma unroll
  for (Bits& cell : dropped.values) cell = kMinusInfinity<Bits>;
  for (uint32_t cell = threadIdx.x * kCells; cell < args.n_kv; cell += kSimpleThreads * kCells)
    store_pack(&row.out(cell), dropped);
  __syncthreads();
  row.keep_given_picks(Scatterer<decltype(row)>{row});
}

void plan_top_k_mask(const Step& step, Plan& plan) {
  const RowShares shares(step["out"], 0, kBlocksPerSm * plan.gpu.multiprocessors, kThreads, kLongestTile);
  with_tile_types(step, [&]<class Bits, bool WholePacks>() {
    plan.launch(
        shares.has_one_pack_each(kThreads) ? mask_tiles<Bits, WholePacks, true> : mask_tiles<Bits, WholePacks, false>,
        {shares.blocks, kThreads}, mask_args<Bits>(plan, step, shares));
  });
}

void plan_top_k_mask_simple(const Step& step, Plan& plan) {
  const View& out = step["out"];
  const RowShares shares(out, out.rows(), 1, 1);
  // A row should still be in the L2 when its cells are scattered. Asking for shared memory keeps an SM to one block.
  const bool has_long_rows = 2 * plan.gpu.multiprocessors * (out.bytes() / out.rows()) > plan.gpu.l2_bytes;
  const int64_t shared_bytes = has_long_rows ? plan.gpu.max_shared_bytes / 2 + kKiB : 0;
  with_tile_types(step, [&]<class Bits, bool WholePacks>() {
    plan.launch(fill_then_scatter<Bits, WholePacks>, {shares.blocks, kSimpleThreads, shared_bytes},
                mask_args<Bits>(plan, step, shares));
  });
}

const Registration<Planner> kKernels = {{"top_k_mask", plan_top_k_mask}, {"top_k_mask_simple", plan_top_k_mask_simple}};

}  // namespace
}  // namespace fusebench::cuda
