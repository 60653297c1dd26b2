// Chooses the shader and the grid for a scan.
#include <algorithm>

#include "cases/ops/scan_step.hpp"
#include "core/arithmetic.hpp"
#include "vulkan/kernels/kernels.hpp"

namespace fusebench::vulkan {
namespace {

/// A shader's grid for any number of tokens, and what each token adds to its loops.
struct Layout {
  std::string shader;
  int64_t groups = 1;
  int64_t threads = 1;
  Params constants;
  int64_t fixed_iterations = 0;
  int64_t iterations_per_token = 0;
};

Layout simple_layout(const ScanSizes& sizes, const Gpu& gpu) {
  constexpr int64_t kSubgroups = 4;
  constexpr int64_t kMostPerLane = 16;
  const int64_t per_lane = std::min(ceil_div(sizes.d_state, gpu.subgroup_size), kMostPerLane);
  const int64_t slabs = ceil_div(sizes.d_state, per_lane * gpu.subgroup_size);
  const int64_t subgroups = std::min(kSubgroups, gpu.max_threads / gpu.subgroup_size);
  return {.shader = "ssm_scan_simple",
          .groups = ceil_div(sizes.n_seqs * sizes.n_head * sizes.head_dim, subgroups),
          .threads = subgroups * gpu.subgroup_size,
          .constants = {{"per_lane", per_lane}},
          .fixed_iterations = slabs * (per_lane + 3),
          .iterations_per_token = slabs * (2 * per_lane + 3)};
}

/// What ssm_scan.glsl asks for beside the views.
Params shared_constants(const Step& step) {
  const ScanSizes sizes(step);
  return {{"n_seqs", sizes.n_seqs},
          {"n_tokens", sizes.n_tokens},
          {"n_head", sizes.n_head},
          {"head_dim", sizes.head_dim},
          {"heads_per_group", sizes.heads_per_group()},
          {"d_state", sizes.d_state},
          {"snapshots", sizes.snapshots},
          {"mamba1", int64_t{sizes.mamba1}},
          {"gated", int64_t{step.has("z")}},
          // This stride grows with the sequences. Where it is unused, one pipeline serves any number of them.
          {"snapshot_stride", sizes.snapshots > 1 ? step["state_out"].stride[0] : 0}};
}

/// One dispatch, unless the driver's loop budget calls for more.
Dispatches dispatches_of(const Layout& layout, const Step& step, const Gpu& gpu) {
  const int64_t affordable = (gpu.loop_budget - layout.fixed_iterations) / layout.iterations_per_token;
  const int64_t max_tokens = gpu.loop_budget > 0 ? std::max<int64_t>(affordable, 1) : ScanSizes(step).n_tokens;
  Dispatches dispatches;
  for (const Step& piece : scan_in_pieces(step, max_tokens)) {
    dispatches.push_back(
        {.shader = layout.shader,
         .step = piece,
         .groups = layout.groups,
         .threads = layout.threads,
         .values = shared_constants(piece).with(layout.constants),
         .loop_iterations = layout.fixed_iterations + ScanSizes(piece).n_tokens * layout.iterations_per_token});
  }
  return dispatches;
}

}  // namespace

Dispatches plan_ssm_scan_simple(const Step& step, const Gpu& gpu) {
  return dispatches_of(simple_layout(ScanSizes(step), gpu), step, gpu);
}

Dispatches plan_ssm_scan(const Step& step, const Gpu& gpu) { return plan_ssm_scan_simple(step, gpu); }

}  // namespace fusebench::vulkan
