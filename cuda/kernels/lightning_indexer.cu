// The indexer at any shape and stride: a warp takes one score, and its lanes share out each dot product.
#include "cuda/kernels/lightning_indexer.cuh"

namespace fusebench::cuda {
namespace {

constexpr int kWarps = 8;

template <class Key>
__global__ void indexer_any(IndexerArgs<Key> args) {
  const uint32_t task = blockIdx.x * kWarps + threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
  const uint32_t place = task % args.n_scores, token = task / args.n_scores % args.n_tokens,
                 seq = task / args.n_scores / args.n_tokens;
  release_next_and_wait();
  if (seq >= args.n_seqs) return;
  const uint32_t row = args.row_of(place);
  float sum = 0;
  for (uint32_t head = 0; head < args.n_head; ++head) {
    float dot = 0;
    for (uint32_t i = lane; i < args.head_dim; i += kWarp)
      dot = fmaf(args.q(seq, token, head, i), args.keys(seq, row, i), dot);
    sum = fmaf(args.weights(seq, token, head), fmaxf(lane_sum(dot), 0), sum);
  }
  if (lane == 0) args.score(seq, token, place) = sum + __half2float(args.mask(seq, token, place));
}

template <class Key>
void launch(const Step& step, Plan& plan) {
  plan.launch(indexer_any<Key>, {ceil_div(step["score"].elements(), kWarps), kWarps * kWarp, 0, "a warp a score"},
              IndexerArgs<Key>(step, plan));
}

void plan_indexer(const Step& step, Plan& plan) {
  if (try_indexer_on_tensor_cores(step, plan)) return;
  step["keys"].type == DType::f16 ? launch<half>(step, plan) : launch<float>(step, plan);
}

const Registration<Planner> kKernels = {{"lightning_indexer", plan_indexer}};

}  // namespace
}  // namespace fusebench::cuda
