// The router: a block takes a token, and each thread `kPerThread` of its experts.
//
// Latency bounds it, so the k picks are not made one after another. The k-th largest of the lanes' best scores is
// reached by at least k experts, and as a rule by few more. Only those are ranked, each by counting its betters.
#include <array>
#include <cfloat>

#include "core/errors.hpp"
#include "core/kernels/moe_route.hpp"
#include "cuda/kernels/warp_reduce.cuh"

namespace fusebench::cuda {
namespace {

constexpr int kPerThread = 8;
constexpr int kFewThreads = 64, kMostThreads = 512;

struct Args {
  Tensor<const float, 2> logits;
  Tensor<const float, 1> bias;
  Tensor<int32_t, 2> ids;
  Tensor<float, 2> weights;
  uint32_t n_experts, k;
  bool normalize;
  float scale;
};

/// In the order of the values. NaN comes last, but for the 0 of an expert that does not exist.
__device__ uint32_t key_of(float value) {
  const uint32_t bits = __float_as_uint(value + 0.0F);
  const uint32_t key = bits ^ (static_cast<int32_t>(bits) >> 31 | 0x80000000U);
  return isnan(value) ? 1 : key;
}

__device__ float value_of(uint32_t key) {
  return __uint_as_float(key ^ (static_cast<int32_t>(~key) >> 31 | 0x80000000U));
}

/// Larger for a better expert, and among equals for the lower index.
__device__ uint64_t rank_key(uint32_t key, uint32_t expert) { return uint64_t{key} << 32 | ~expert; }

/// Each warp sums under its own maximum, so that one barrier serves both.
template <int Warps>
__device__ void soft_max(float (&values)[kPerThread]) {
  __shared__ float2 of_warp[Warps];
  float own = values[0], sum = 0;
#pragma unroll
  for (const float value : values) own = fmaxf(own, value);
  const float largest = fmaxf(value_of(warp_max(key_of(own))), -FLT_MAX);
#pragma unroll
  for (const float value : values) sum += flushing_exp(value - largest);
  sum = lane_sum(sum);
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = {largest, sum};
  __syncthreads();

  float overall = largest, total = 0;
#pragma unroll
  for (const float2 part : of_warp) overall = fmaxf(overall, part.x);
#pragma unroll
  for (const float2 part : of_warp) total += part.y * flushing_exp(part.x - overall);
  const float share = __fdividef(1, total);
#pragma unroll
  for (float& value : values) value = flushing_exp(value - overall) * share;
}

/// The k-th largest of the best keys that each lane has in any warp, or 0 past a warp's size. `of_lane` starts as
/// zeros.
__device__ uint32_t kth_largest(uint32_t best, uint32_t k, Pack<uint32_t, 4> (&of_lane)[kWarp / 4]) {
  uint32_t& shared = of_lane[threadIdx.x % kWarp / 4][threadIdx.x % 4];
  atomicMax(&shared, best);
  __syncthreads();
  const uint32_t own = shared;
  uint32_t reaching[4] = {};
#pragma unroll
  for (const Pack<uint32_t, 4> others : of_lane) {
#pragma unroll
    for (int i = 0; i < 4; ++i) reaching[i] += others[i] >= own;
  }
  return warp_max(reaching[0] + reaching[1] + reaching[2] + reaching[3] >= k ? own : 0);
}

/// Shared memory holds a candidate and a share for each expert, and then the picks' shares.
template <Gating Kind, int Threads>
__global__ void __launch_bounds__(Threads) moe_route(Args args) {
  extern __shared__ uint64_t candidates[];
  __shared__ Pack<uint32_t, 4> best_of_lane[kWarp / 4];
  __shared__ uint32_t n_candidates;
  float* const all_shares = reinterpret_cast<float*>(candidates + args.n_experts);
  float* const picked_shares = all_shares + args.n_experts;
  const uint32_t token = blockIdx.x;
  const auto expert_at = [](int i) { return threadIdx.x + i * Threads; };
  const auto exists = [&](int i) { return expert_at(i) < args.n_experts; };
  if (threadIdx.x < kWarp / 4) best_of_lane[threadIdx.x] = {}, n_candidates = 0;
#pragma unroll
  for (int i = 0; i < kPerThread; ++i)
    settle_addresses(args.logits.at(token, expert_at(i)), args.bias.at(expert_at(i)));
  settle_addresses(args.ids.at(token), args.weights.at(token, threadIdx.x));
  __syncthreads();
  release_next_and_wait();

  float shares[kPerThread], biases[kPerThread];
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) shares[i] = exists(i) ? args.logits(token, expert_at(i)) : -INFINITY;
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) biases[i] = exists(i) && args.bias.data ? args.bias(expert_at(i)) : 0;
  if (Kind == Gating::softmax) soft_max<Threads / kWarp>(shares);
  uint32_t keys[kPerThread], best = 0;
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    if (Kind != Gating::softmax) shares[i] = Kind == Gating::sigmoid ? sigmoid(shares[i]) : sqrtf(softplus(shares[i]));
    if (exists(i)) all_shares[expert_at(i)] = shares[i];
    keys[i] = key_of(shares[i] + biases[i]) * exists(i);
    best = max(best, keys[i]);
  }

  const uint32_t threshold = max(kth_largest(best, args.k, best_of_lane), 1);
  uint32_t count = 0;
#pragma unroll
  for (const uint32_t key : keys) count += key >= threshold;
  uint32_t place = count > 0 ? atomicAdd(&n_candidates, count) : 0;
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    if (keys[i] >= threshold) candidates[place++] = rank_key(keys[i], expert_at(i));
  }
  __syncthreads();

#pragma unroll 1
  for (uint32_t own = threadIdx.x; own < n_candidates; own += Threads) {
    const uint32_t expert = ~static_cast<uint32_t>(candidates[own]);
    const float share = all_shares[expert];
    uint32_t rank = 0;
#pragma unroll 4
    for (uint32_t other = 0; other < n_candidates; ++other) rank += candidates[other] > candidates[own];
    if (rank < args.k) args.ids(token, rank) = expert, picked_shares[rank] = share;
  }
  __syncthreads();

  if (threadIdx.x >= kWarp) return;
  float sum = 0;
#pragma unroll 1
  for (uint32_t pick = threadIdx.x; pick < args.k; pick += kWarp) sum += picked_shares[pick];
  const float factor = args.normalize ? __fdividef(args.scale, fmaxf(lane_sum(sum), kLeastWeightSum)) : args.scale;
#pragma unroll 1
  for (uint32_t pick = threadIdx.x; pick < args.k; pick += kWarp)
    args.weights(token, pick) = picked_shares[pick] * factor;
}

template <int Threads>
constexpr std::array kByGating = {moe_route<Gating::softmax, Threads>, moe_route<Gating::sigmoid, Threads>,
                                  moe_route<Gating::sqrt_softplus, Threads>};

void plan_moe_route(const Step& step, Plan& plan) {
  const int64_t experts = step["logits"].columns(), k = step["ids"].columns();
  if (experts > kMostThreads * kPerThread)
    throw Refusal("a token's experts must fit in one block: there may be up to " +
                  std::to_string(kMostThreads * kPerThread));
  const auto operand = [&](std::string_view name) { return bound(plan, step, name); };
  const bool has_few = experts <= kFewThreads * kPerThread;
  const auto kernels = has_few ? kByGating<kFewThreads> : kByGating<kMostThreads>;
  const int64_t threads = has_few ? kFewThreads : kMostThreads;
  const auto shared_bytes = static_cast<int64_t>(experts * (sizeof(uint64_t) + sizeof(float)) + k * sizeof(float));
  plan.launch(
      kernels.at(static_cast<int>(gating_of(step.scalars))), {step["logits"].shape[0], threads, shared_bytes},
      Args{operand("logits"), operand("bias"), operand("ids"), operand("weights"), static_cast<uint32_t>(experts),
           static_cast<uint32_t>(k), step.scalars.integer("normalize") != 0, step.scalars.real("scale")});
}

const Registration<Planner> kKernels = {{"moe_route", plan_moe_route}};

}  // namespace
}  // namespace fusebench::cuda
