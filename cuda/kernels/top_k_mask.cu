// top_k_mask. A block owns one tile of one row, and looks through all the row's picks for cells that fall in it.
//
// Prefill is bound by writing the output. Decode is bound by a chain of dependent loads (pick, then cells, then the
// mask), so a lone row is cut into tiles of one pack a thread, and each thread fetches its mask before it knows whether
// it will need it.
#include "cuda/kernels/kernels.hpp"
#include "cuda/kernels/mask_row.cuh"

namespace fusebench::cuda {
namespace {

/// A thread for each of the 512 picks that most models have.
constexpr int kThreads = 512;
constexpr int kBlocksPerSm = 2;
constexpr int kSimpleThreads = 1024;

template <class Bits, bool OnePackEach>
__global__ void __launch_bounds__(kThreads) mask_tiles(const __grid_constant__ MaskArgs<Bits> args) {
  __shared__ uint32_t kept[MaskTile<Bits>::kWords];
  const MaskRow<Bits> row(args, blockIdx.x / args.blocks_per_row);
  const uint32_t first_pack = blockIdx.x % args.blocks_per_row * args.packs_per_block;
  const uint32_t packs = min(args.packs_per_block, args.packs_per_row - first_pack);
  const MaskTile<Bits> tile(row, kept, first_pack, packs);
  release_next_kernel();
  tile.clear();
  __syncthreads();
  wait_for_previous_kernel();

  const auto cells = tile.read(threadIdx.x, OnePackEach && threadIdx.x < packs ? ~0U : 0);
  row.keep_given_picks(tile);
  __syncthreads();
  if (!OnePackEach) return tile.write_all();
  if (threadIdx.x < packs) tile.write(threadIdx.x, cells);
}

/// `simple`: a block fills its row with −∞, then scatters the kept cells over it.
template <class Bits>
__global__ void fill_then_scatter(const __grid_constant__ MaskArgs<Bits> args) {
  const MaskRow<Bits> row(args, blockIdx.x);
  release_next_kernel();
  wait_for_previous_kernel();
  for (uint32_t cell = threadIdx.x; cell < args.n_kv; cell += blockDim.x) row.out(cell) = kMinusInfinity<Bits>;
  __syncthreads();
  row.keep_given_picks([&](uint32_t cell) {
    if (cell < args.n_kv) row.out(cell) = row.mask(cell);
  });
}

template <class Bits>
void plan_tiles(const Step& step, Plan& plan) {
  const View& out = step["out"];
  const int64_t packs =
      std::min<int64_t>(packs_per_block(out, kBlocksPerSm * plan.gpu.multiprocessors, kThreads), kTilePacks);
  const auto args = mask_args<Bits>(plan, step, packs);
  plan.launch(packs == kThreads ? mask_tiles<Bits, true> : mask_tiles<Bits, false>,
              {out.rows() * args.blocks_per_row, kThreads}, args);
}

template <class Bits>
void plan_simple(const Step& step, Plan& plan) {
  plan.launch(fill_then_scatter<Bits>, {step["out"].rows(), kSimpleThreads}, mask_args<Bits>(plan, step, 1));
}

}  // namespace

void plan_top_k_mask(const Step& step, Plan& plan) {
  (step["out"].type == DType::f16 ? plan_tiles<uint16_t> : plan_tiles<uint32_t>)(step, plan);
}

void plan_top_k_mask_simple(const Step& step, Plan& plan) {
  (step["out"].type == DType::f16 ? plan_simple<uint16_t> : plan_simple<uint32_t>)(step, plan);
}

}  // namespace fusebench::cuda
