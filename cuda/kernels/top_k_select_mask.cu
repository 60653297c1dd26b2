// top_k_select_mask, and the top_k that the unfused chains use before their mask.
//
// A block selects its row's picks and writes the row's tiles straight from its shortlist, so no index list reaches
// memory. Where rows are too few to fill the GPU, several blocks each make the same selection and write a part of the
// row: the scores come from the L2, and no block has to wait for another.
#include "cuda/kernels/mask_tile.cuh"
#include "cuda/kernels/selection.cuh"

namespace fusebench::cuda {
namespace {

struct TopKArgs {
  Tensor<const float, 4> score;
  Tensor<int32_t, 4> picks;
  Divisor n_head, n_tokens;
  uint32_t choices, k;
};

template <class Bits, bool WholePacks, int Threads, bool OnePackEach>
__global__ void __launch_bounds__(Threads, kManyThreads / Threads)
    select_and_mask(const __grid_constant__ MaskArgs<Bits> args) {
  using Tile = MaskTile<Bits, Threads, WholePacks>;
  __shared__ typename Selection<Threads, WholePacks>::Shared storage;
  auto& shared = *pinned(&storage);
  // The selection leaves its histogram clear, and has no more use for it.
  static_assert(sizeof shared.histogram >= Tile::kWords * sizeof(uint32_t));
  auto* const kept = reinterpret_cast<uint32_t*>(shared.histogram);
  const bool is_whole_row = !OnePackEach && blockIdx.x < args.whole_rows;
  const uint32_t part = is_whole_row ? 0 : blockIdx.x - args.whole_rows;
  const MaskRow<Bits, Threads> row(args, is_whole_row ? blockIdx.x : args.whole_rows + part / args.blocks_per_row);
  const uint32_t begin = part % args.blocks_per_row * args.packs_per_block;
  const uint32_t end = is_whole_row ? args.packs_per_row : min(begin + args.packs_per_block, args.packs_per_row);
  const auto tile_from = [&](uint32_t first) { return Tile(row, kept, first, min(end - first, kTilePacks)); };
  Selection<Threads, WholePacks> selection(shared, {row.scores(), args.score.stride[3], args.choices}, args.k);
  wait_for_previous_kernel();

  const uint32_t extra = row.first_extra();
  const auto cells = tile_from(begin).read(threadIdx.x, OnePackEach && begin + threadIdx.x < end ? ~0U : 0);
  selection.select();
  release_next_kernel();
  for (uint32_t first = begin; first < end; first += kTilePacks) {
    const Tile tile = tile_from(first);
    if (first != begin) {
      __syncthreads();
      tile.clear();
      __syncthreads();
    }
    selection.for_each_pick(args.pieces_per_pick, [&](uint32_t pick, uint32_t piece, bool live) {
      if (const Piece kept_cells = row.piece_of(pick, piece); live && tile.wants(kept_cells)) tile.keep(kept_cells);
    });
    row.keep_extra(extra, tile);
    __syncthreads();
    if (!OnePackEach) {
      tile.write_all();
    } else {
      if (begin + threadIdx.x < end) tile.write(threadIdx.x, cells);
      return;
    }
  }
}

template <int Threads, bool WholePacks>
__global__ void __launch_bounds__(Threads, kManyThreads / Threads) top_k(TopKArgs args) {
  __shared__ typename Selection<Threads, WholePacks>::Shared storage;
  auto& shared = *pinned(&storage);
  __shared__ uint32_t written;
  const uint32_t seq = blockIdx.x / args.n_tokens / args.n_head;
  const uint32_t head = blockIdx.x / args.n_tokens % args.n_head;
  const uint32_t token = blockIdx.x % args.n_tokens;
  Selection<Threads, WholePacks> selection(
      shared, {args.score.at(seq, head, token), args.score.stride[3], args.choices}, args.k);
  if (threadIdx.x == 0) written = 0;
  wait_for_previous_kernel();

  selection.select();
  release_next_kernel();
  selection.for_each_pick(
      1U, [&](uint32_t pick, uint32_t, bool) { args.picks(seq, head, token, atomicAdd(&written, 1)) = pick; });
}

template <class Bits, bool WholePacks, int Threads>
void launch_fused(const Step& step, Plan& plan) {
  const RowShares shares = selection_shares(step["out"], plan.gpu.multiprocessors, Threads);
  plan.launch(shares.has_one_pack_each(Threads) ? select_and_mask<Bits, WholePacks, Threads, true>
                                                : select_and_mask<Bits, WholePacks, Threads, false>,
              {shares.blocks, Threads, 0, std::to_string(Threads) + " threads a block"},
              mask_args<Bits>(plan, step, shares));
}

void plan_top_k_select_mask(const Step& step, Plan& plan) {
  const bool many = selection_threads(step["score"].columns(), MaskSizes(step).k) == kManyThreads;
  with_tile_types(step, [&]<class Bits, bool WholePacks>() {
    (many ? launch_fused<Bits, WholePacks, kManyThreads> : launch_fused<Bits, WholePacks, kFewThreads>)(step, plan);
  });
}

void plan_top_k(const Step& step, Plan& plan) {
  const View& score = step["score"];
  const TopKArgs args{bound(plan, step, "score"),
                      bound(plan, step, "picks"),
                      Divisor(score.shape[1]),
                      Divisor(score.shape[2]),
                      static_cast<uint32_t>(score.columns()),
                      static_cast<uint32_t>(step["picks"].columns())};
  const bool many = selection_threads(score.columns(), args.k) == kManyThreads;
  const bool packed = score.is_vectorizable();
  if (many)
    return plan.launch(packed ? top_k<kManyThreads, true> : top_k<kManyThreads, false>, {score.rows(), kManyThreads},
                       args);
  plan.launch(packed ? top_k<kFewThreads, true> : top_k<kFewThreads, false>, {score.rows(), kFewThreads}, args);
}

const Registration<Planner> kKernels = {{"top_k_select_mask", plan_top_k_select_mask}, {"top_k", plan_top_k}};

}  // namespace
}  // namespace fusebench::cuda
