// hc_post_gate_norm, and the rms_norm that the unfused chains use in its place.
//
// A block owns whole rows, because a row's norm needs all of it. The rows wait in registers while the block sums their
// squares, so `out` is written and never read back: 13 rows move a token, where two launches move 17. A block takes
// one stream, and leaves the rereading of x to the L2. With a comb each stream would reread the whole residual, so once
// there are tokens enough to fill the GPU a block takes all four. Decode has kernels of its own.
#include <algorithm>

#include "cuda/kernels/hc_post_gate_norm.cuh"

namespace fusebench::cuda {
namespace {

constexpr int kMaxThreads = 1024;
/// Packs of a row that a thread holds: enough for 8192 columns, and few enough for four streams to fit 64 registers.
constexpr int kHeld = 2;

struct AloneArgs {
  Tensor<const float, 3> src;
  NormArgs norm;
};

/// Turns each thread's share of `Count` rows' squares into those rows' 1/rms, in every thread.
template <int Count>
__device__ void to_inverse_rms(float (&squares)[Count], const NormArgs& norm) {
  __shared__ float of_warp[Count][kMaxThreads / kWarp];
  const uint32_t lane = threadIdx.x % kWarp;
#pragma unroll
  for (int row = 0; row < Count; ++row) {
    const float sum = lane_sum(squares[row]);
    if (lane == 0) of_warp[row][threadIdx.x / kWarp] = sum;
  }
  __syncthreads();
#pragma unroll
  for (int row = 0; row < Count; ++row) {
    const float sum = lane_sum(lane < blockDim.x / kWarp ? of_warp[row][lane] : 0.0F);
    squares[row] = norm.inverse_rms(sum);
  }
}

template <int Count, bool Comb>
__global__ void __launch_bounds__(kMaxThreads) post_norm_model(PostNormArgs args) {
  constexpr int kParts = kModelStreams / Count;
  const uint32_t token = blockIdx.x / kParts;
  const uint32_t first = blockIdx.x % kParts * Count;
  const auto column_of = [](int held) { return (held * blockDim.x + threadIdx.x) * 4; };
  if (Count == 1) settle_operands(seen_from<Comb>(args.post, token, first, 0));
  release_next_and_wait();

  Pack<float, 4> out[kHeld][Count];
  Pack<float, 4> gamma[kHeld];  // fetched early only for a lone stream, where latency matters and registers are free
  float scale[Count] = {};
#pragma unroll
  for (int held = 0; held < kHeld; ++held) {
    const uint32_t column = min(column_of(held), args.norm.n_embd - 4);  // loads stay unconditional, and so overlap
    if (Count == 1) gamma[held] = load_pack<4>(args.norm.weight.at(first) + column);
    post_model_streams<Count, Comb>(seen_from<Comb>(args.post, token, first, column), out[held]);
  }
#pragma unroll
  for (int held = 0; held < kHeld; ++held) {
    if (column_of(held) >= args.norm.n_embd) break;
#pragma unroll
    for (int d = 0; d < Count; ++d) {
      store_pack(args.post.out.at(token, first + d) + column_of(held), out[held][d]);
      scale[d] += sum_of_squares(out[held][d]);
    }
  }
  to_inverse_rms(scale, args.norm);
#pragma unroll
  for (int held = 0; held < kHeld; ++held) {
    if (column_of(held) >= args.norm.n_embd) break;
#pragma unroll
    for (int d = 0; d < Count; ++d) {
      if (Count > 1) gamma[held] = load_pack<4>(args.norm.weight.at(first + d) + column_of(held));
      store_pack(args.norm.normed.at(token, first + d) + column_of(held), normed(out[held][d], scale[d], &gamma[held]));
    }
  }
}

/// Norms a row of any length in two passes. `first_read(column)` gives a pack that `row` holds from then on.
template <int Width, class Row, class FirstRead>
__device__ void norm_long_row(const NormArgs& norm, const Row& row, const FirstRead& first_read) {
  const uint32_t token = blockIdx.x / norm.n_streams;
  const uint32_t stream = blockIdx.x % norm.n_streams;
  release_next_and_wait();
  float scale[1] = {};
  for (uint32_t column = threadIdx.x * Width; column < norm.n_embd; column += blockDim.x * Width) {
    scale[0] += sum_of_squares(first_read(token, stream, column));
  }
  to_inverse_rms(scale, norm);
  for (uint32_t column = threadIdx.x * Width; column < norm.n_embd; column += blockDim.x * Width) {
    Pack<float, Width> weight{};
    if (norm.weight.data) weight = load_pack<Width>(norm.weight.at(stream, column));
    const auto pack = load_pack<Width>(row.at(token, stream, column));
    store_pack(norm.normed.at(token, stream, column),
               norm.weight.data ? normed(pack, scale[0], &weight) : normed<Width>(pack, scale[0], nullptr));
  }
}

template <int Width>
__global__ void __launch_bounds__(kMaxThreads) post_norm_any(PostNormArgs args) {
  norm_long_row<Width>(args.norm, args.post.out, [&](uint32_t token, uint32_t stream, uint32_t column) {
    const auto pack = post_any_stream<Width>(args.post, token, stream, column);
    store_pack(args.post.out.at(token, stream, column), pack);
    return pack;
  });
}

template <int Width>
__global__ void __launch_bounds__(kMaxThreads) rms_norm(AloneArgs args) {
  norm_long_row<Width>(args.norm, args.src, [&](uint32_t token, uint32_t stream, uint32_t column) {
    return load_pack<Width>(args.src.at(token, stream, column));
  });
}

NormArgs norm_args(const Plan& plan, const Step& step, const char* weight, const char* output) {
  const Dims& shape = step[output].shape;
  return {bound(plan, step, weight),       bound(plan, step, output),          static_cast<uint32_t>(shape[1]),
          static_cast<uint32_t>(shape[2]), static_cast<float>(1.0 / shape[2]), step.scalars.real("eps")};
}

int64_t threads_for(int64_t packs) { return std::min<int64_t>(round_up(packs, kWarp), kMaxThreads); }

void plan_hc_post_gate_norm(const Step& step, Plan& plan) {
  const View& out = step["out"];
  const PostNormArgs args{post_args(plan, step), norm_args(plan, step, "gamma", "normed")};
  if (!step.is_vectorizable({"x", "residual", "gamma", "out", "normed"})) {
    return plan.launch(post_norm_any<1>, {out.rows(), threads_for(out.columns()), 0, "two passes, any layout"}, args);
  }
  const int64_t packs = out.columns() / 4;
  if (out.shape[1] != kModelStreams || packs > kHeld * kMaxThreads) {
    return plan.launch(post_norm_any<4>, {out.rows(), threads_for(packs), 0, "two passes"}, args);
  }
  if (try_post_norm_decode(step, args, plan)) return;
  const int64_t threads = threads_for(ceil_div(packs, kHeld));
  const bool comb = step.has("comb");
  if (comb && out.rows() > 2 * plan.gpu.multiprocessors) {
    return plan.launch(post_norm_model<4, true>, {out.shape[0], threads, 0, "a block a token"}, args);
  }
  plan.launch(comb ? post_norm_model<1, true> : post_norm_model<1, false>, {out.rows(), threads, 0, "a block a stream"},
              args);
}

void plan_rms_norm(const Step& given, Plan& plan) {
  const Step step = given.with_rank(3, {"src", "dst"});
  const View& dst = step["dst"];
  const AloneArgs args{bound(plan, step, "src"), norm_args(plan, step, "weight", "dst")};
  const bool packed = step.is_vectorizable({"src", "weight", "dst"});
  plan.launch(packed ? rms_norm<4> : rms_norm<1>, {dst.rows(), threads_for(packed ? dst.columns() / 4 : dst.columns())},
              args);
}

const Registration<Planner> kKernels = {{"hc_post_gate_norm", plan_hc_post_gate_norm}, {"rms_norm", plan_rms_norm}};

}  // namespace
}  // namespace fusebench::cuda
