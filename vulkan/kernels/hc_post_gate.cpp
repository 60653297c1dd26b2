#include <fmt/format.h>

#include <algorithm>

#include "core/arithmetic.hpp"
#include "vulkan/dispatch.hpp"

namespace fusebench::vulkan {
namespace {

/// The stream count that models use, and the only one for which a thread takes them all.
constexpr int64_t kModelStreams = 4;
constexpr int64_t kThreads = 256;
constexpr int64_t kThreadsToFillMultiprocessor = 512;
constexpr int64_t kLargeCacheBytes = 64 * kMiB;
/// Packs of a row that a thread of the norm holds: enough for 8192 columns, and few enough for four streams.
constexpr int64_t kHeld = 2;
/// At decode a thread has a pack of every slice in flight: enough for 8192 columns again.
constexpr int64_t kMostSlices = 8;

Params post_values(const Step& step, int64_t width, int64_t count) {
  const Dims& shape = step["out"].shape;
  const Params absent = {{"scale_in", 1.0}, {"scale_out", 1.0}, {"eps", 0.0}};
  return absent.with(step.scalars)
      .with({{"width", width},
             {"count", count},
             {"n_tokens", shape[0]},
             {"n_streams", shape[1]},
             {"n_embd", shape[2]},
             {"gated", int64_t{step.scalars.has("scale_in")}}});
}

int64_t comb_iterations(const Step& step) { return step.has("comb") ? step["out"].shape[1] : 1; }

Dispatch post(const Step& step, int64_t width, int64_t count, int64_t threads) {
  return {"hc_post_gate",
          step,
          ceil_div(step["out"].elements() / width / count, threads),
          threads,
          post_values(step, width, count),
          comb_iterations(step)};
}

int64_t threads_for(int64_t packs, const Gpu& gpu) {
  return std::min(round_up(packs, gpu.subgroup_size), gpu.max_threads);
}

Dispatches plan_hc_post_gate_simple(const Step& step, const Gpu& gpu) {
  return {post(step, 1, 1, std::min(kThreads, gpu.max_threads))};
}

Dispatches plan_hc_post(const Step& step, const Gpu& gpu) {
  // While the GPU has a thread for every element, packs only lengthen each thread's work. That holds longer
  // with a comb, which gives a thread more to load.
  const bool is_tiny = step["out"].elements() <= gpu.multiprocessors * kThreads * (step.has("comb") ? 4 : 1);
  if (is_tiny || !step.is_vectorizable({"x", "residual", "out"})) return plan_hc_post_gate_simple(step, gpu);
  const bool fills_gpu = step["x"].elements() / 4 >= gpu.multiprocessors * kThreadsToFillMultiprocessor;
  // A thread for each stream also wins, narrowly, where nothing stays in the cache, unless it must reread the residual.
  const bool is_uncached = !step.has("comb") && step["out"].bytes() > kLargeCacheBytes;
  const bool all_streams = fills_gpu && !is_uncached && step["out"].shape[1] == kModelStreams;
  return {post(step, 4, all_streams ? kModelStreams : 1, std::min(kThreads, gpu.max_threads))};
}

Dispatches plan_hc_post_gate_norm(const Step& step, const Gpu& gpu) {
  const View& out = step["out"];
  const int64_t width = step.is_vectorizable({"x", "residual", "gamma", "out", "normed"}) ? 4 : 1;
  const int64_t packs = out.columns() / width;
  const int64_t slices = ceil_div(packs, std::min(kThreads, gpu.max_threads));
  if (slices > 1 && slices <= kMostSlices && out.rows() * slices <= gpu.multiprocessors) {
    const int64_t threads = threads_for(ceil_div(packs, slices), gpu);
    return {{"hc_post_gate_norm_decode", step, out.rows() * slices, threads,
             post_values(step, width, 1).with({{"slices", slices}}), slices * (comb_iterations(step) + 3) + threads,
             fmt::format("{} workgroups a stream", slices)}};
  }
  const int64_t threads = threads_for(ceil_div(packs, kHeld), gpu);
  // With a comb, a group for each stream would reread the whole residual; that only pays while the GPU has room.
  const bool all_streams = step.has("comb") && out.rows() > 2 * gpu.multiprocessors && out.shape[1] == kModelStreams &&
                           packs <= kHeld * threads;
  const int64_t count = all_streams ? kModelStreams : 1;
  const int64_t turns = ceil_div(packs, threads);
  return {{"hc_post_gate_norm", step, out.rows() / count, threads,
           post_values(step, width, count).with({{"held", std::min(turns, kHeld)}}),
           turns * (comb_iterations(step) + 3) + threads}};
}

Dispatches plan_rms_norm(const Step& given, const Gpu& gpu) {
  const Step step = given.with_rank(3, {"src", "dst"});
  const int64_t width = step.is_vectorizable({"src", "weight", "dst"}) ? 4 : 1;
  const int64_t packs = step["dst"].columns() / width;
  const int64_t threads = threads_for(packs, gpu);
  return {{"rms_norm", step, step["dst"].rows(), threads, {{"width", width}}, 2 * ceil_div(packs, threads) + threads}};
}

const Registration<Planner> kKernels = {{"hc_post", plan_hc_post},
                                        {"hc_post_gate", plan_hc_post},
                                        {"hc_post_gate_simple", plan_hc_post_gate_simple},
                                        {"hc_post_gate_norm", plan_hc_post_gate_norm},
                                        {"rms_norm", plan_rms_norm}};

}  // namespace
}  // namespace fusebench::vulkan
