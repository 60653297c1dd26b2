// top_k_select_mask, and the top_k that the unfused chains use before their mask.
//
// A block selects its row's picks and writes the row's tiles straight from its shortlist, so no index list reaches
// memory. Where rows are too few to fill the GPU, several blocks each make the same selection and write a part of the
// row. One SM would be slow to read a long row, so from Hopper on such blocks read it together, in clusters.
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

/// The cells of a thread's likely pick. Where they are one load, they arrive during the selection.
struct EarlyPick {
  uint32_t index;
  Piece cells;
};

template <class Bits>
__device__ bool has_one_piece_picks(const MaskArgs<Bits>& args) {
  return args.packed_blocks && args.cells_per_pick == 4;
}

template <class Selection, class Row, class Tile>
__device__ void keep_picks(const Selection& selection, const EarlyPick& early, const Row& row, const Tile& tile) {
  const auto keep = [&](const Piece& piece) {
    if (tile.wants(piece)) tile.keep(piece);
  };
  if (has_one_piece_picks(row.args())) {
    selection.for_each_pick([&](uint32_t pick) { keep(pick == early.index ? early.cells : row.piece_of(pick, 0)); });
  } else if (row.args().blocks.data) {
    selection.for_each_piece(row.args().pieces_per_pick,
                             [&](uint32_t pick, uint32_t piece) { keep(row.piece_of(pick, piece)); });
  } else {
    selection.for_each_pick([&](uint32_t cell) { tile.keep_cell(cell); });
  }
}

template <class Bits, bool WholePacks, int Threads, int Blocks, bool OnePackEach>
__global__ void __launch_bounds__(Threads, kManyThreads / Threads)
    select_and_mask(const __grid_constant__ MaskArgs<Bits> args) {
  using Tile = MaskTile<Bits, Threads, WholePacks>;
  using Selection = Selection<Threads, Blocks, WholePacks>;
  __shared__ struct {
    typename Selection::Shared selection;
    uint32_t kept[Tile::kWords];
  } storage;
  auto& shared = *pinned(&storage);
  const bool is_whole_row = !OnePackEach && blockIdx.x < args.whole_rows;
  const uint32_t part = is_whole_row ? 0 : blockIdx.x - args.whole_rows;
  const MaskRow<Bits, Threads> row(args, is_whole_row ? blockIdx.x : args.whole_rows + part / args.blocks_per_row);
  const uint32_t begin = min(part % args.blocks_per_row * args.packs_per_block, args.packs_per_row);
  const uint32_t end = is_whole_row ? args.packs_per_row : min(begin + args.packs_per_block, args.packs_per_row);
  const auto tile_from = [&](uint32_t first) { return Tile(row, shared.kept, first, min(end - first, kTilePacks)); };
  tile_from(begin).clear();
  Selection selection(shared.selection, {row.scores(), args.score.stride[3], args.choices}, args.k);
  settle_addresses(row.scores(), &row.mask(0), &row.out(0));
  wait_for_previous_kernel();

  const uint32_t extra = row.first_extra();
  const auto cells = tile_from(begin).read(threadIdx.x, OnePackEach && begin + threadIdx.x < end);
  selection.make_shortlist();
  const uint32_t likely = selection.listed_index(threadIdx.x);
  const EarlyPick early{likely, has_one_piece_picks(args) ? row.piece_of(likely, 0) : Piece{}};
  selection.select_live();
  if (args.blocks.data && !has_one_piece_picks(args)) selection.drop_the_rest();
  release_next_kernel();
  for (uint32_t first = begin; first < end; first += kTilePacks) {
    const Tile tile = tile_from(first);
    if (first != begin) {
      __syncthreads();
      tile.clear();
      __syncthreads();
    }
    keep_picks(selection, early, row, tile);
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
  __shared__ typename Selection<Threads, 1, WholePacks>::Shared storage;
  auto& shared = *pinned(&storage);
  __shared__ uint32_t written;
  const uint32_t seq = blockIdx.x / args.n_tokens / args.n_head;
  const uint32_t head = blockIdx.x / args.n_tokens % args.n_head;
  const uint32_t token = blockIdx.x % args.n_tokens;
  Selection<Threads, 1, WholePacks> selection(
      shared, {args.score.at(seq, head, token), args.score.stride[3], args.choices}, args.k);
  if (threadIdx.x == 0) written = 0;
  wait_for_previous_kernel();

  selection.make_shortlist();
  selection.select_all();
  release_next_kernel();
  selection.for_each_pick([&](uint32_t pick) { args.picks(seq, head, token, atomicAdd(&written, 1)) = pick; });
}

/// Calls `planner.template operator()<Threads>()` with that power of two, which is at least `Threads`.
template <int Threads, class Planner>
void with_threads(int64_t threads, const Planner& planner) {
  if constexpr (Threads < kManyThreads) {
    if (threads > Threads) return with_threads<2 * Threads>(threads, planner);
  }
  planner.template operator()<Threads>();
}

template <class Bits, bool WholePacks, int Threads, int Blocks>
void launch_fused(const Step& step, Plan& plan) {
  const RowShares shares = selection_shares(step, plan.gpu.multiprocessors, Threads, Blocks);
  const std::string path = std::to_string(Threads) + " threads a block" + (Blocks > 1 ? ", in clusters" : "");
  constexpr bool kMayBeDecode = Threads >= kFewThreads;
  plan.launch(shares.has_one_pack_each(Threads) ? select_and_mask<Bits, WholePacks, Threads, Blocks, kMayBeDecode>
                                                : select_and_mask<Bits, WholePacks, Threads, Blocks, false>,
              {.blocks = shares.blocks, .threads = Threads, .path = path, .cluster_blocks = Blocks},
              mask_args<Bits>(plan, step, shares));
}

template <int Blocks>
void plan_fused(const Step& step, Plan& plan) {
  const MaskSizes size(step);
  const int64_t threads =
      selection_threads(size.rows, size.choices / Blocks, size.k, packs_per_row(step["out"]), plan.gpu.multiprocessors);
  with_tile_types(step, [&]<class Bits, bool WholePacks>() {
    with_threads<Blocks == 1 ? kFewestThreads : kFewThreads>(
        threads, [&]<int Threads>() { launch_fused<Bits, WholePacks, Threads, Blocks>(step, plan); });
  });
}

bool reads_in_clusters(const Step& step, const Gpu& gpu) {
  // With fewer, one block has read them all before a cluster has passed its two barriers.
  constexpr int kClusterScores = 16384;
  const MaskSizes size(step);
  const int64_t blocks = size.rows * kClusterBlocks;
  if (gpu.architecture < 90 || blocks > gpu.multiprocessors) return false;
  // Scores that are read singly take longer, so half as many will do, while the clusters easily find room.
  const bool pays_sooner = !step.is_vectorizable({"score", "mask", "out"}) && 2 * blocks <= gpu.multiprocessors;
  return size.choices > (pays_sooner ? kClusterScores / 2 : kClusterScores);
}

void plan_top_k_select_mask(const Step& step, Plan& plan) {
  reads_in_clusters(step, plan.gpu) ? plan_fused<kClusterBlocks>(step, plan) : plan_fused<1>(step, plan);
}

void plan_top_k(const Step& step, Plan& plan) {
  const View& score = step["score"];
  const TopKArgs args{bound(plan, step, "score"),
                      bound(plan, step, "picks"),
                      Divisor(score.shape[1]),
                      Divisor(score.shape[2]),
                      static_cast<uint32_t>(score.columns()),
                      static_cast<uint32_t>(step["picks"].columns())};
  const int64_t threads = selection_threads(score.rows(), score.columns(), args.k, 0, plan.gpu.multiprocessors);
  with_threads<kFewestThreads>(threads, [&]<int Threads>() {
    plan.launch(score.is_vectorizable() ? top_k<Threads, true> : top_k<Threads, false>, {score.rows(), Threads}, args);
  });
}

const Registration<Planner> kKernels = {{"top_k_select_mask", plan_top_k_select_mask}, {"top_k", plan_top_k}};

}  // namespace
}  // namespace fusebench::cuda
