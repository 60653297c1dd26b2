// hc_comb: a softmax, and Sinkhorn's iteration on a 4 × 4 matrix. A thread takes a token.
//
// The 39 steps follow one another, so their latency bounds it. The matrix is kept as it is, with a divisor for each
// source and one for each destination. A step is then four multiply-adds and a reciprocal deep, with no shuffle.
#include "core/kernels/hc_comb.hpp"
#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {
namespace {

constexpr int kThreads = kWarp;

struct Args {
  Tensor<const float, 2> mixes;
  Tensor<const float, 1> scale, base;
  Tensor<float, 3> comb;
  uint32_t n_tokens, n_iter;
  float eps;
};

/// What divides each source's entries, or each destination's.
struct Divisors {
  float values[kCombStreams] = {1, 1, 1, 1}, reciprocals[kCombStreams] = {1, 1, 1, 1};

  /// `entry(own, other)` is the matrix.
  template <class Entry>
  __device__ void normalise(const Divisors& others, float eps, Entry entry) {
#pragma unroll
    for (int own = 0; own < kCombStreams; ++own) {
      values[own] *= eps;
#pragma unroll
      for (int other = 0; other < kCombStreams; ++other)
        values[own] = fmaf(entry(own, other), others.reciprocals[other], values[own]);
      // __fdividef would first test for subnormals, which is a third of the step.
      asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocals[own]) : "f"(values[own]));
    }
  }
};

/// `Packed` moves a row of the matrix at once. A lone warp's rate of instructions makes that worth a kernel.
template <bool Packed>
__global__ void __launch_bounds__(kThreads) hc_comb(Args args) {
  using Row = Pack<float, kCombStreams>;
  const uint32_t token = blockIdx.x * kThreads + threadIdx.x;
  const float *const mixes = args.mixes.at(token, kFirstCombMix), *const base = args.base.at(kFirstCombMix);
  float* const out = args.comb.at(token);
  settle_addresses(mixes, base, out, args.scale.at(kCombScale));
  release_next_and_wait();
  if (token >= args.n_tokens) return;

  const auto load_row = [](const float* first, uint32_t stride, int source) {
    Row row;
    if (Packed) row = load_pack<kCombStreams>(first + source * kCombStreams);
#pragma unroll
    for (int i = 0; i < kCombStreams; ++i)
      if (!Packed) row[i] = first[uint64_t{stride} * (source * kCombStreams + i)];
    return row;
  };
  float comb[kCombStreams][kCombStreams];
  const float scale = args.scale(kCombScale);
#pragma unroll
  for (int source = 0; source < kCombStreams; ++source) {
    const Row mixed = load_row(mixes, args.mixes.stride[1], source),
              offsets = load_row(base, args.base.stride[0], source);
#pragma unroll
    for (int i = 0; i < kCombStreams; ++i) comb[source][i] = fmaf(mixed[i], scale, offsets[i]);
  }
#pragma unroll
  for (float(&row)[kCombStreams] : comb) {
    const float largest = fmaxf(fmaxf(row[0], row[1]), fmaxf(row[2], row[3]));
#pragma unroll
    for (float& entry : row) entry = flushing_exp(entry - largest);
    const float share = __fdividef(1, (row[0] + row[1]) + (row[2] + row[3]));
#pragma unroll
    for (float& entry : row) entry = fmaf(entry, share, args.eps);
  }

  Divisors sources, destinations;
  const auto by_source = [&](int source, int destination) { return comb[source][destination]; };
  const auto by_destination = [&](int destination, int source) { return comb[source][destination]; };
  destinations.normalise(sources, args.eps, by_destination);
#pragma unroll 4
  for (uint32_t round = 1; round < args.n_iter; ++round) {
    sources.normalise(destinations, args.eps, by_source);
    destinations.normalise(sources, args.eps, by_destination);
  }
#pragma unroll
  for (int source = 0; source < kCombStreams; ++source) {
    Row row;
#pragma unroll
    for (int i = 0; i < kCombStreams; ++i) {
      row[i] = comb[source][i] * sources.reciprocals[source] * destinations.reciprocals[i];
      if (!Packed) args.comb(token, source, i) = row[i];
    }
    if (Packed) store_pack(out + uint64_t{args.comb.stride[1]} * source, row);
  }
}

void plan_hc_comb(const Step& step, Plan& plan) {
  const auto operand = [&](std::string_view name) { return bound(plan, step, name); };
  const auto tokens = static_cast<uint32_t>(step["mixes"].shape[0]);
  plan.launch(step.is_vectorizable({"mixes", "base", "comb"}) ? hc_comb<true> : hc_comb<false>,
              {ceil_div(tokens, kThreads), kThreads},
              Args{operand("mixes"), operand("scale"), operand("base"), operand("comb"), tokens,
                   static_cast<uint32_t>(step.scalars.integer("n_iter")), step.scalars.real("eps")});
}

const Registration<Planner> kKernels = {{"hc_comb", plan_hc_comb}};

}  // namespace
}  // namespace fusebench::cuda
