#include "core/arithmetic.hpp"
#include "vulkan/dispatch.hpp"

namespace fusebench::vulkan {
namespace {

Dispatches plan_conv(const Step& step, const Gpu& gpu) {
  constexpr int64_t kThreads = 128, kTile = 12, kThreadsToFillMultiprocessor = 1024, kMostTiledTaps = 8;
  const Dims& shape = step["x"].shape;
  const int64_t taps = step["weight"].columns();
  // A few tokens are quicker with a thread for each output.
  const bool is_tiled = shape[1] >= kTile && product(shape) > gpu.multiprocessors * kThreadsToFillMultiprocessor &&
                        taps <= kMostTiledTaps && step.is_vectorizable({"x", "y", "bias"});
  const int64_t width = is_tiled ? 4 : 1, tile = is_tiled ? kTile : 1;
  return {{.shader = "ssm_conv_silu",
           .step = step,
           .groups = ceil_div(shape[0] * ceil_div(shape[1], tile) * shape[2] / width, kThreads),
           .threads = kThreads,
           .values = {{"n_seqs", shape[0]},
                      {"n_tokens", shape[1]},
                      {"n_channels", shape[2]},
                      {"snapshots", step["state_out"].shape[0]},
                      {"taps", taps},
                      {"width", width},
                      {"tile", tile},
                      {"packed_weights", int64_t{taps == 4 && step["weight"].is_vectorizable()}}}}};
}

const Registration<Planner> kKernels = {{"ssm_conv_silu", plan_conv}};

}  // namespace
}  // namespace fusebench::vulkan
