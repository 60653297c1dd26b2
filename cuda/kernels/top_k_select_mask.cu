// top_k_select_mask, and the top_k that the unfused chains use before their mask.
//
// A block selects its row's picks and writes the row's tiles straight from its shortlist, so no index list reaches
// memory. Where rows are too few to fill the GPU, several blocks each make the same selection and write a part of the
// row: the scores come from the L2, and no block has to wait for another.
#include "cuda/kernels/kernels.hpp"
#include "cuda/kernels/mask_row.cuh"
#include "cuda/kernels/selection.cuh"

namespace fusebench::cuda {
namespace {

/// A lone row wants every thread that a block can have. Many rows want several blocks on an SM, so that one's
/// barriers hide behind another's loads.
constexpr int kLoneThreads = 1024;
constexpr int kCrowdThreads = 512;

struct TopKArgs {
  Tensor<const float, 4> score;
  Tensor<int32_t, 4> picks;
  uint32_t n_head, n_tokens, choices, k;
};

template <class Bits, int Threads>
__global__ void __launch_bounds__(Threads) select_and_mask(const __grid_constant__ MaskArgs<Bits> args) {
  __shared__ typename Selection<Threads>::Shared shared;
  __shared__ uint32_t kept[MaskTile<Bits>::kWords];
  const MaskRow<Bits> row(args, blockIdx.x / args.blocks_per_row);
  const uint32_t begin = blockIdx.x % args.blocks_per_row * args.packs_per_block;
  const uint32_t end = min(begin + args.packs_per_block, args.packs_per_row);
  wait_for_previous_kernel();

  const int32_t extra = row.first_extra();
  const Selection<Threads> selection(shared, row.scores(), args.score.stride[3], args.choices, args.k);
  release_next_kernel();
  for (uint32_t first = begin; first < end; first += kTilePacks) {
    const MaskTile<Bits> tile(row, kept, first, min(end - first, kTilePacks));
    tile.clear();
    __syncthreads();
    selection.for_each_pick(args.pieces_per_pick,
                            [&](uint32_t pick, uint32_t piece, bool live) { row.keep_piece(pick, piece, live, tile); });
    row.keep_extra(extra, tile);
    __syncthreads();
    tile.write_all();
    __syncthreads();
  }
}

template <int Threads>
__global__ void __launch_bounds__(Threads) top_k(TopKArgs args) {
  __shared__ typename Selection<Threads>::Shared shared;
  __shared__ uint32_t written;
  const uint32_t seq = blockIdx.x / args.n_tokens / args.n_head;
  const uint32_t head = blockIdx.x / args.n_tokens % args.n_head;
  const uint32_t token = blockIdx.x % args.n_tokens;
  if (threadIdx.x == 0) written = 0;
  wait_for_previous_kernel();

  const Selection<Threads> selection(shared, args.score.at(seq, head, token), args.score.stride[3], args.choices,
                                     args.k);
  release_next_kernel();
  selection.for_each_pick(
      1, [&](uint32_t pick, uint32_t, bool) { args.picks(seq, head, token, atomicAdd(&written, 1)) = pick; });
}

bool rows_are_lone(const View& score, const Gpu& gpu) {
  return score.rows() <= gpu.multiprocessors && score.columns() > 4 * kCrowdThreads;
}

template <class Bits>
void plan_fused(const Step& step, Plan& plan) {
  const bool lone = rows_are_lone(step["score"], plan.gpu);
  const int threads = lone ? kLoneThreads : kCrowdThreads;
  const auto args = mask_args<Bits>(plan, step, packs_per_block(step["out"], plan.gpu.multiprocessors, threads));
  plan.launch(lone ? select_and_mask<Bits, kLoneThreads> : select_and_mask<Bits, kCrowdThreads>,
              {step["out"].rows() * args.blocks_per_row, threads}, args);
}

}  // namespace

void plan_top_k_select_mask(const Step& step, Plan& plan) {
  (step["out"].type == DType::f16 ? plan_fused<uint16_t> : plan_fused<uint32_t>)(step, plan);
}

void plan_top_k(const Step& step, Plan& plan) {
  const View& score = step["score"];
  const auto size = [&](int axis) { return static_cast<uint32_t>(score.shape[axis]); };
  const TopKArgs args{bind(plan, step, "score"),
                      bind(plan, step, "picks"),
                      size(1),
                      size(2),
                      size(3),
                      static_cast<uint32_t>(step["picks"].columns())};
  const bool lone = rows_are_lone(score, plan.gpu);
  plan.launch(lone ? top_k<kLoneThreads> : top_k<kCrowdThreads>, {score.rows(), lone ? kLoneThreads : kCrowdThreads},
              args);
}

}  // namespace fusebench::cuda
