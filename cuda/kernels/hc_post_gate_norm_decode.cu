// hc_post_gate_norm for a few tokens, where the time is that of one load, one sum and one store.
//
// Every address is worked out while the previous kernel still runs, and all loads go out together. What is left is the
// 64 bytes a clock that one SM can read, and with a comb a stream reads six rows. So where the GPU has clusters, and
// SMs to spare, eight blocks share a stream, and a thread holds one pack of it. Otherwise a block takes a stream, and a
// thread two packs.
#include "cuda/kernels/hc_post_gate_norm.cuh"
#include "cuda/kernels/row_sum.cuh"

namespace fusebench::cuda {
namespace {

/// Packs that a thread holds: enough for 8192 columns.
template <class Sum>
constexpr int kHeld = 2048 / (Sum::kBlocks * Sum::kMostThreads);

/// Where a pack of one stream comes from and goes to.
template <int Sources>
struct Places {
  const float *x, *residual[Sources], *gamma;
  float *out, *normed;

  Places() = default;
  __device__ Places(const PostNormArgs& args, uint32_t token, uint32_t stream, uint32_t column)
      : x(args.post.x.at(token) + column),
        gamma(args.norm.weight.at(stream) + column),
        out(args.post.out.at(token, stream) + column),
        normed(args.norm.normed.at(token, stream) + column) {
    settle_addresses(x, gamma, out, normed);
#pragma unroll
    for (int s = 0; s < Sources; ++s) {
      residual[s] = args.post.residual.at(token, Sources > 1 ? s : stream) + column;
      settle_addresses(residual[s]);
    }
  }
};

/// 0, even for NaN, but not before `value` has arrived. The assembler would otherwise put its load off until the sum.
__device__ float zero_after(float value) { return fminf(fabsf(value), 0); }

template <class Sum, bool Comb>
__global__ void __launch_bounds__(Sum::kMostThreads, 1) post_norm_decode(const __grid_constant__ PostNormArgs args) {
  constexpr int kSources = Comb ? kModelStreams : 1, kPacks = kHeld<Sum>;
  __shared__ Sum memory;
  // Blocks that take a whole stream are wide, so even a small grid of them piles up.
  const bool is_one_token = gridDim.x == kModelStreams * Sum::kBlocks;
  if (is_one_token) release_next_kernel();
  Sum& sum = *pinned(&memory);
  sum.prepare();

  const uint32_t row = blockIdx.x / Sum::kBlocks, token = row / kModelStreams, stream = row % kModelStreams;
  Places<kSources> places[kPacks];
  bool exists[kPacks];
#pragma unroll
  for (int i = 0; i < kPacks; ++i) {
    const uint32_t column = ((blockIdx.x % Sum::kBlocks * kPacks + i) * blockDim.x + threadIdx.x) * 4;
    exists[i] = column < args.norm.n_embd;
    places[i] = {args, token, stream, min(column, args.norm.n_embd - 4)};  // loads stay unconditional, and so overlap
  }
  const float *const gate = args.post.gate.at(token, stream), *shares[kSources];
#pragma unroll
  for (int s = 0; s < kSources; ++s) {
    shares[s] = Comb ? args.post.comb.at(token, s, stream) : gate;
    settle_addresses(gate, shares[s]);
  }
  wait_for_previous_kernel();
  if (!is_one_token) release_next_kernel();

  const float gate_value = *gate;
  Pack<float, 4> out[kPacks] = {}, x[kPacks], gamma[kPacks];
  float squares = 0;
#pragma unroll
  for (int i = 0; i < kPacks; ++i) {
    gamma[i] = load_pack<4>(places[i].gamma);
    if (!Comb) out[i] = load_pack<4>(places[i].residual[0]);
#pragma unroll
    for (int s = 0; Comb && s < kSources; ++s) add_scaled(out[i], load_pack<4>(places[i].residual[s]), *shares[s]);
    x[i] = load_pack<4>(places[i].x);
    squares += zero_after(gamma[i][0]);
  }
  const float weight = args.post.weight(gate_value);
#pragma unroll
  for (int i = 0; i < kPacks; ++i) {
    add_scaled(out[i], x[i], weight);
    if (exists[i]) store_pack(places[i].out, out[i]);
    squares += exists[i] ? sum_of_squares(out[i]) : 0;
  }
  const float inverse_rms = args.norm.inverse_rms(sum.total(squares));
#pragma unroll
  for (int i = 0; i < kPacks; ++i) {
    if (exists[i]) store_pack(places[i].normed, normed(out[i], inverse_rms, &gamma[i]));
  }
}

template <class Sum>
bool try_launch(const char* path, const Step& step, const PostNormArgs& args, Plan& plan) {
  const View& out = step["out"];
  const int64_t blocks = out.rows() * Sum::kBlocks;
  const int64_t threads = round_up(ceil_div(out.columns() / 4, Sum::kBlocks * kHeld<Sum>), kWarp);
  if (blocks > plan.gpu.multiprocessors || threads > Sum::kMostThreads) return false;
  plan.launch(step.has("comb") ? post_norm_decode<Sum, true> : post_norm_decode<Sum, false>,
              {blocks, threads, 0, path, Sum::kBlocks}, args);
  return true;
}

}  // namespace

bool try_post_norm_decode(const Step& step, const PostNormArgs& args, Plan& plan) {
  /// A shorter row is read in less time than a cluster's sum takes.
  constexpr int64_t kFewestSharedColumns = 2048;
  const bool suits_cluster = plan.gpu.architecture >= 90 && step["out"].columns() >= kFewestSharedColumns;
  return (suits_cluster && try_launch<ClusterSum>("decode, a cluster a stream", step, args, plan)) ||
         try_launch<BlockSum>("decode, a block a stream", step, args, plan);
}

}  // namespace fusebench::cuda
