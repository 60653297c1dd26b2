// hc_post_gate, and hc_post, which is the same kernel given ready weights.
//
// A thread owns 16 bytes of one token's row in one stream, and leaves the rereading of x to the L2. With a comb each
// stream would reread the whole residual, so once there are tokens enough to fill the GPU a thread takes all four.
// Memory bandwidth bounds prefill, and one launch and one round trip to memory bound decode.
#include "cuda/kernels/divisor.cuh"
#include "cuda/kernels/hc_post.cuh"

namespace fusebench::cuda {
namespace {

/// Small blocks spread a few tokens over more SMs, but many of them take longer to start than to run.
constexpr int kFewThreads = 128, kThreads = 256;

struct Args {
  PostArgs post;
  Divisor packs_per_row;
  uint32_t n_threads;
};

/// Without the bounds, the assembler saves registers by holding some loads back until others have arrived.
template <int Count, bool Comb, bool DropResidual = false>
__global__ void __launch_bounds__(kThreads, 1) post_model(Args args) {
  constexpr int kParts = kModelStreams / Count;
  const bool is_small = is_small_grid();
  if (is_small) release_next_kernel();
  const uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread >= args.n_threads) return;
  const uint32_t row = thread / args.packs_per_row;
  const PostArgs own = seen_from<Comb>(args.post, row / kParts, row % kParts * Count, thread % args.packs_per_row * 4);
  settle_operands(own);
  wait_for_previous_kernel();
  if (!is_small) release_next_kernel();

  Pack<float, 4> out[Count];
  post_model_streams<Count, Comb, DropResidual>(own, out);
#pragma unroll
  for (int d = 0; d < Count; ++d) store_pack(own.out.at(0, d), out[d]);
}

/// With a width of 1 this is `simple`: a thread for each output element.
template <int Width>
__global__ void post_any(Args args) {
  const uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x;
  const uint32_t packs_per_row = args.packs_per_row.value();  // threads may outnumber what a Divisor takes
  const uint32_t row = thread / packs_per_row;
  const uint32_t column = thread % packs_per_row * Width;
  const uint32_t token = row / args.post.n_streams;
  const uint32_t stream = row % args.post.n_streams;
  settle(token, stream, column);
  release_next_and_wait();
  if (thread >= args.n_threads) return;
  store_pack(args.post.out.at(token, stream, column), post_any_stream<Width>(args.post, token, stream, column));
}

void launch(const Step& step, Plan& plan, void (*kernel)(Args), int width, int streams_per_thread, int threads) {
  const View& out = step["out"];
  const auto n_threads = static_cast<uint32_t>(out.elements() / width / streams_per_thread);
  const std::string path = std::to_string(streams_per_thread) + " × " + std::to_string(width) + " values a thread";
  plan.launch(kernel, {ceil_div(n_threads, threads), threads, 0, path},
              Args{post_args(plan, step), Divisor(out.columns() / width), n_threads});
}

void plan_hc_post_gate_simple(const Step& step, Plan& plan) { launch(step, plan, post_any<1>, 1, 1, kThreads); }

void plan_hc_post(const Step& step, Plan& plan) {
  if (!step.is_vectorizable({"x", "residual", "out"})) return plan_hc_post_gate_simple(step, plan);
  if (step["out"].shape[1] != kModelStreams) return launch(step, plan, post_any<4>, 4, 1, kFewThreads);

  const int64_t packs = step["out"].elements() / 4, out_bytes = step["out"].bytes();
  // Wider blocks can keep a grid small enough to release early, but with a comb's loads they then pile up.
  const int64_t most_for_few = kMostEarlyBlocks * (step.has("comb") ? kThreads : kFewThreads);
  const int threads = packs <= most_for_few ? kFewThreads : kThreads;
  // Where the L2 can hold the output but not the residual too, the hint is worth an eighth. Elsewhere it costs time.
  const bool drops = out_bytes > plan.gpu.l2_bytes / 4 && out_bytes <= plan.gpu.l2_bytes * 2 / 3;
  if (!step.has("comb"))
    return launch(step, plan, drops ? post_model<1, false, true> : post_model<1, false>, 4, 1, threads);
  if (packs <= plan.gpu.multiprocessors * kThreads) return launch(step, plan, post_model<1, true>, 4, 1, threads);
  launch(step, plan, drops ? post_model<4, true, true> : post_model<4, true>, 4, 4, kFewThreads);
}

const Registration<Planner> kKernels = {
    {"hc_post", plan_hc_post}, {"hc_post_gate", plan_hc_post}, {"hc_post_gate_simple", plan_hc_post_gate_simple}};

}  // namespace
}  // namespace fusebench::cuda
