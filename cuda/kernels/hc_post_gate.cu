// hc_post_gate, and hc_post, which is the same kernel given ready weights.
//
// A thread owns 16 bytes of one token's row in all four streams, so x and the residual are each read once. Nothing
// is shared, and memory bandwidth alone bounds prefill. Decode is bound by one launch and one round trip to memory:
// there a thread takes a single stream, which quarters its instructions and spreads the token over more SMs.
#include "cuda/kernels/hc_post.cuh"

namespace fusebench::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kLongRunThreads = 256;
constexpr int kThreadsToFillSm = 512;
constexpr int kSimpleThreads = 256;

struct Args {
  PostArgs post;
  uint32_t packs_per_row;
  uint32_t n_threads;
};

/// Without the bounds, the assembler saves registers by holding some loads back until others have arrived.
template <int Count, bool Comb, bool DropResidual = false>
__global__ void __launch_bounds__(kLongRunThreads, 1) post_model(Args args) {
  constexpr int kParts = kModelStreams / Count;
  const uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x;
  const uint32_t row = thread / args.packs_per_row;
  const uint32_t column = thread % args.packs_per_row * 4;
  const uint32_t token = row / kParts;
  const uint32_t first = row % kParts * Count;
  settle(token, first, column);
  release_next_and_wait();
  if (thread >= args.n_threads) return;

  Pack<float, 4> out[Count];
  post_model_streams<Count, Comb, DropResidual>(args.post, token, first, column, out);
#pragma unroll
  for (int d = 0; d < Count; ++d) store_pack(args.post.out.at(token, first + d) + column, out[d]);
}

/// A thread for each stream, where the time is one round trip to memory. Its addresses are ready before the wait.
template <bool Comb>
__global__ void __launch_bounds__(kThreads, 1) post_decode(Args args) {
  const bool is_small = is_small_grid();
  if (is_small) release_next_kernel();
  const uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x;
  const uint32_t row = thread / args.packs_per_row;
  const uint32_t column = thread % args.packs_per_row * 4;
  const uint32_t token = row / kModelStreams;
  const uint32_t stream = row % kModelStreams;
  if (thread >= args.n_threads) return;
  PostArgs own = args.post;
  own.x.data = own.x.at(token) + column;
  own.residual.data = own.residual.at(token, Comb ? 0 : stream) + column;
  own.gate.data = own.gate.at(token, stream);
  own.comb.data = Comb ? own.comb.at(token, 0, stream) : nullptr;
  own.out.data = own.out.at(token, stream) + column;
  settle_addresses(own.x.data, own.residual.data, own.gate.data, own.comb.data, own.out.data);
  wait_for_previous_kernel();
  if (!is_small) release_next_kernel();

  Pack<float, 4> out[1];
  post_model_streams<1, Comb>(own, 0, 0, 0, out);
  store_pack(own.out.data, out[0]);
}

/// With a width of 1 this is `simple`: a thread for each output element.
template <int Width>
__global__ void post_any(Args args) {
  const uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x;
  const uint32_t row = thread / args.packs_per_row;
  const uint32_t column = thread % args.packs_per_row * Width;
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
              Args{post_args(plan, step), static_cast<uint32_t>(out.columns() / width), n_threads});
}

void plan_hc_post_gate_simple(const Step& step, Plan& plan) { launch(step, plan, post_any<1>, 1, 1, kSimpleThreads); }

void plan_hc_post(const Step& step, Plan& plan) {
  if (!step.is_vectorizable({"x", "residual", "out"})) return plan_hc_post_gate_simple(step, plan);
  if (step["out"].shape[1] != kModelStreams) return launch(step, plan, post_any<4>, 4, 1, kThreads);

  const bool comb = step.has("comb");
  const int64_t out_bytes = step["out"].bytes();
  if (step["out"].elements() / 4 <= plan.gpu.multiprocessors * kThreads)
    return launch(step, plan, comb ? post_decode<true> : post_decode<false>, 4, 1, kThreads);
  // A thread for each stream also wins, narrowly, where nothing stays in the L2, unless it must reread the residual.
  if (step["x"].elements() / 4 < plan.gpu.multiprocessors * kThreadsToFillSm ||
      (!comb && out_bytes > plan.gpu.l2_bytes)) {
    const int threads = out_bytes > plan.gpu.l2_bytes ? kLongRunThreads : kThreads;
    return launch(step, plan, comb ? post_model<1, true> : post_model<1, false>, 4, 1, threads);
  }
  // Where the L2 can hold the output but not the residual too, the hint is worth an eighth. Elsewhere it costs 2%.
  if (out_bytes > plan.gpu.l2_bytes / 4 && out_bytes <= plan.gpu.l2_bytes) {
    return launch(step, plan, comb ? post_model<4, true, true> : post_model<4, false, true>, 4, 4, kThreads);
  }
  launch(step, plan, comb ? post_model<4, true> : post_model<4, false>, 4, 4, kThreads);
}

const Registration<Planner> kKernels = {
    {"hc_post", plan_hc_post}, {"hc_post_gate", plan_hc_post}, {"hc_post_gate_simple", plan_hc_post_gate_simple}};

}  // namespace
}  // namespace fusebench::cuda
