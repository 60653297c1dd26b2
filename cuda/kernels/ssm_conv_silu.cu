// The causal convolution with its state.
//
// At prefill a thread owns `kWidth` channels of `kTile` tokens, and loads them and the three before them at once. That
// is bound by the bytes, of which a longer tile rereads fewer. Decode is bound by two dependent loads (ids, then the
// state) and a store: there a thread takes one channel, which spreads the token over more SMs.
#include <limits>

#include "core/errors.hpp"
#include "cuda/kernels/common.cuh"
#include "cuda/kernels/divisor.cuh"

namespace fusebench::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kModelTaps = 4, kOld = kModelTaps - 1;
constexpr int kWidth = 2, kTile = 16;

struct Args {
  Tensor<const float, 3> state, x;
  Tensor<const float, 2> weight;
  Tensor<const float, 1> bias;
  Tensor<const int32_t, 1> ids;
  Tensor<float, 3> y;
  Tensor<float, 4> state_out;
  uint32_t n_seqs, n_tokens, n_taps, snapshots;
  Divisor packs, tiles;
};

struct Place {
  uint32_t seq, token, channel;

  __device__ Place(const Args& args, int width, int tile) {
    const uint32_t thread = blockIdx.x * kThreads + threadIdx.x;
    channel = thread % args.packs * width;
    token = thread / args.packs % args.tiles * tile;
    seq = thread / args.packs / args.tiles;
    settle(seq, token, channel);
  }
};

__global__ void __launch_bounds__(kThreads) conv_prefill(Args args) {
  const auto [seq, first, channel] = Place(args, kWidth, kTile);
  release_next_and_wait();
  if (seq >= args.n_seqs) return;

  const uint32_t slot = first < kOld ? args.ids(seq) : 0;
  Pack<float, kWidth> values[kOld + kTile], bias = {};
  Pack<float, kModelTaps> weights[kWidth];
#pragma unroll
  for (int i = 0; i < kOld + kTile; ++i) {
    if (first + i >= kOld)
      values[i] = load_pack<kWidth>(args.x.at(seq, min(first + i - kOld, args.n_tokens - 1), channel));
  }
#pragma unroll
  for (int c = 0; c < kWidth; ++c) weights[c] = load_pack<kModelTaps>(args.weight.at(channel + c));
  if (args.bias.data) bias = load_pack<kWidth>(args.bias.at(channel));
#pragma unroll
  for (int i = 0; i < kOld * kWidth; ++i) {
    if (first + i / kWidth < kOld)
      values[i / kWidth][i % kWidth] = args.state(slot, channel + i % kWidth, first + i / kWidth);
  }

#pragma unroll
  for (int t = 0; t < kTile; ++t) {
    Pack<float, kWidth> sums = bias;
#pragma unroll
    for (int c = 0; c < kWidth; ++c) {
#pragma unroll
      for (int tap = 0; tap < kModelTaps; ++tap) sums[c] = fmaf(weights[c][tap], values[t + tap][c], sums[c]);
      sums[c] = silu(sums[c]);
    }
    if (first + t < args.n_tokens) store_pack(args.y.at(seq, first + t, channel), sums);
  }
  if (first + kTile + args.snapshots <= args.n_tokens) return;
#pragma unroll
  for (int t = 0; t < kTile; ++t) {
    const uint32_t age = args.n_tokens - 1 - (first + t);  // wraps round, past the last token
    if (age >= args.snapshots) continue;
#pragma unroll
    for (int i = 0; i < kOld * kWidth; ++i)
      args.state_out(age, seq, channel + i / kOld, i % kOld) = values[t + 1 + i % kOld][i / kOld];
  }
}

/// A thread for each output. Its addresses are ready before the wait, so the loads take two round trips at most.
__global__ void __launch_bounds__(kThreads, 1) conv_decode(Args args) {
  const auto [seq, token, channel] = Place(args, 1, 1);
  if (seq >= args.n_seqs) return;
  const uint32_t age = args.n_tokens - 1 - token;
  const float* sources[kModelTaps];
#pragma unroll
  for (int i = 0; i < kModelTaps; ++i)
    sources[i] = token + i < kOld ? args.state.at(0, channel, token + i) : args.x.at(seq, token + i - kOld, channel);
  const int32_t* const id = args.ids.at(seq);
  const float *const taps = args.weight.at(channel), *const bias = args.bias.at(channel);
  float *const y = args.y.at(seq, token, channel), *const state_out = args.state_out.at(age, seq, channel);
  settle_addresses(sources[0], sources[1], sources[2], sources[kOld], id, taps, bias, y, state_out);
  release_next_and_wait();

  const uint32_t slot = token < kOld ? *id : 0;
  const auto weights = load_pack<kModelTaps>(taps);
  float values[kModelTaps], sum = args.bias.data ? *bias : 0;
  values[kOld] = *sources[kOld];
#pragma unroll
  for (int i = 0; i < kOld; ++i) values[i] = sources[i][uint64_t{token + i < kOld ? args.state.stride[0] : 0} * slot];
#pragma unroll
  for (int i = 0; i < kModelTaps; ++i) sum = fmaf(weights[i], values[i], sum);
  *y = silu(sum);
  if (age >= args.snapshots) return;
#pragma unroll
  for (int i = 0; i < kOld; ++i) state_out[uint64_t{args.state_out.stride[3]} * i] = values[i + 1];
}

/// The same, with any number of taps and any strides.
__global__ void __launch_bounds__(kThreads) conv_any(Args args) {
  const auto [seq, token, channel] = Place(args, 1, 1);
  release_next_and_wait();
  if (seq >= args.n_seqs) return;
  const uint32_t slot = args.ids(seq), age = args.n_tokens - 1 - token;
  float sum = args.bias.data ? args.bias(channel) : 0;
  for (uint32_t tap = 0; tap < args.n_taps; ++tap) {
    const uint32_t back = args.n_taps - 1 - tap;
    const float value = back <= token ? args.x(seq, token - back, channel) : args.state(slot, channel, token + tap);
    sum = fmaf(args.weight(channel, tap), value, sum);
    if (tap > 0 && age < args.snapshots) args.state_out(age, seq, channel, tap - 1) = value;
  }
  args.y(seq, token, channel) = silu(sum);
}

void launch(const Step& step, Plan& plan, void (*kernel)(Args), int width, int tile) {
  const auto operand = [&](std::string_view name) { return bound(plan, step, name); };
  const auto size = [&](std::string_view name, int axis) { return static_cast<uint32_t>(step[name].shape[axis]); };
  const int64_t packs = size("x", 2) / width, tiles = ceil_div(size("x", 1), tile),
                threads = size("x", 0) * tiles * packs;
  if (threads > std::numeric_limits<int32_t>::max() - kThreads) throw Refusal("needs more than 2^31 threads");
  const char* path = kernel == conv_any ? "any taps" : tile > 1 ? "tiles of tokens" : "a thread an output";
  plan.launch(kernel, {ceil_div(threads, kThreads), kThreads, 0, path},
              Args{operand("state"), operand("x"), operand("weight"), operand("bias"), operand("ids"), operand("y"),
                   operand("state_out"), size("x", 0), size("x", 1), size("weight", 1), size("state_out", 0),
                   Divisor(packs), Divisor(tiles)});
}

void plan_conv(const Step& step, Plan& plan) {
  if (step["weight"].columns() != kModelTaps || !step["weight"].is_vectorizable())
    return launch(step, plan, conv_any, 1, 1);
  constexpr int64_t kThreadsToFillSm = 1024;
  const bool is_small = step["x"].shape[1] < 12 || step["x"].elements() <= plan.gpu.multiprocessors * kThreadsToFillSm;
  if (is_small || !step.is_vectorizable({"x", "y", "bias"})) return launch(step, plan, conv_decode, 1, 1);
  launch(step, plan, conv_prefill, kWidth, kTile);
}

const Registration<Planner> kKernels = {{"ssm_conv_silu", plan_conv}};

}  // namespace
}  // namespace fusebench::cuda
