// Chooses the shader and the grid for a scan.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <numeric>
#include <optional>

#include "core/arithmetic.hpp"
#include "core/kernels/scan_step.hpp"
#include "vulkan/dispatch.hpp"

namespace fusebench::vulkan {
namespace {

/// Below this, the decode shader is the faster.
constexpr int64_t kFewestTiledTokens = 16;

/// A shader's grid for any number of tokens, and what each token adds to its loops.
struct Layout {
  std::string shader;
  int64_t groups = 1;
  int64_t threads = 1;
  Params constants;
  int64_t fixed_iterations = 0;
  int64_t iterations_per_token = 0;
  std::string path = "token by token";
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

bool has_vector_states(const Step& step) { return step.is_vectorizable({"state", "B", "C", "state_out"}); }

std::optional<Layout> decode_layout(const Step& step, const Gpu& gpu) {
  constexpr int64_t kThreads = 128;
  constexpr int64_t kPacksPerLane = 4;  // over all its rows: enough to keep the memory bus full
  constexpr int64_t kMostPacks = 8;     // with two tokens' B and C, more would spill registers
  if (!has_vector_states(step)) return {};
  const ScanSizes sizes(step);
  const int64_t lanes = std::gcd(sizes.d_state / 4, gpu.subgroup_size);
  const int64_t packs = sizes.d_state / 4 / lanes;
  if (packs > kMostPacks) return {};
  const auto wanted_rows = static_cast<int64_t>(std::bit_ceil<uint64_t>(ceil_div(kPacksPerLane, packs)));
  const int64_t rows = std::gcd(wanted_rows, std::gcd(sizes.head_dim, lanes));
  return Layout{
      .shader = "ssm_scan_decode",
      .groups = ceil_div(sizes.n_seqs * sizes.n_head * sizes.head_dim / rows * lanes, kThreads),
      .threads = kThreads,
      .constants = {{"lanes", lanes}, {"packs", packs}, {"rows", rows}, {"one_token", int64_t{sizes.n_tokens == 1}}},
      .fixed_iterations = 8 * rows * packs + 8,
      .iterations_per_token = 4 * rows * packs + 6 * rows + 16};
}

std::optional<Layout> prefill_layout(const Step& step, const Gpu& gpu) {
  constexpr int64_t kPacks = 2;  // 4 × 8 states a thread: eight instructions in ten are then arithmetic
  constexpr int64_t kBandStates = 4 * 4 * kPacks;
  constexpr int64_t kLongestTile = 16;
  constexpr int64_t kDecayBytesPerThread = 20;
  constexpr int64_t kWidestTeam = 32;
  const ScanSizes sizes(step);
  if (sizes.mamba1 || !has_vector_states(step) || sizes.d_state % kBandStates != 0) return {};

  // Narrow workgroups fetch B and C more often, which pays only while it puts idle multiprocessors to work.
  const auto groups_of = [&](int64_t channels) {
    return sizes.n_seqs * sizes.n_head * ceil_div(sizes.head_dim, channels);
  };
  const int64_t channels = groups_of(32) <= gpu.multiprocessors && gpu.subgroup_size <= 32 ? 32 : 64;
  const int64_t threads = channels * sizes.d_state / kBandStates;
  const int64_t bytes_per_token = int64_t{sizeof(float)} * (2 * sizes.d_state + channels + threads);
  const int64_t spare_bytes = std::max<int64_t>(gpu.max_shared_bytes - kDecayBytesPerThread * threads, 0);
  const auto tile = std::min<int64_t>(std::bit_floor<uint64_t>(spare_bytes / bytes_per_token), kLongestTile);
  if (threads > gpu.max_threads || gpu.subgroup_size > channels || tile < 4) return {};

  constexpr int64_t kIterationsPerToken = 12 * kPacks + 16;
  return Layout{.shader = "ssm_scan_prefill",
                .groups = groups_of(channels),
                .threads = threads,
                .constants = {{"channels", channels},
                              {"packs", kPacks},
                              {"tile", tile},
                              {"quarter", std::min(gpu.subgroup_size, kWidestTeam) / 4}},
                .fixed_iterations = 2 * tile * kIterationsPerToken,
                .iterations_per_token = kIterationsPerToken,
                .path = fmt::format("tiles of {} tokens, {} channels a workgroup", tile, channels)};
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
  for (const Step& piece : in_pieces_of(step, max_tokens)) {
    dispatches.push_back(
        {.shader = layout.shader,
         .step = piece,
         .groups = layout.groups,
         .threads = layout.threads,
         .values = shared_constants(piece).with(layout.constants),
         .loop_iterations = layout.fixed_iterations + ScanSizes(piece).n_tokens * layout.iterations_per_token,
         .path = layout.path});
  }
  return dispatches;
}

Dispatches plan_token_by_token(const Step& step, const Gpu& gpu) {
  return dispatches_of(decode_layout(step, gpu).value_or(simple_layout(ScanSizes(step), gpu)), step, gpu);
}

Dispatches plan_ssm_scan_simple(const Step& step, const Gpu& gpu) {
  return dispatches_of(simple_layout(ScanSizes(step), gpu), step, gpu);
}

Dispatches plan_ssm_scan(const Step& step, const Gpu& gpu) {
  const ScanSizes sizes(step);
  // The prefill shader writes one state, so it can only reach as far as the oldest snapshot.
  const int64_t tiled_tokens = sizes.n_tokens - (sizes.snapshots - 1);
  const std::optional<Layout> prefill = prefill_layout(step, gpu);
  if (!prefill || tiled_tokens < kFewestTiledTokens) return plan_token_by_token(step, gpu);
  if (sizes.snapshots == 1) return dispatches_of(*prefill, step, gpu);

  const std::vector<Step> parts = split_tokens(step, tiled_tokens);
  Dispatches dispatches = dispatches_of(*prefill, parts.front(), gpu);
  std::ranges::move(plan_token_by_token(parts.back(), gpu), std::back_inserter(dispatches));
  return dispatches;
}

const Registration<Planner> kKernels = {
    {"ssm_scan", plan_ssm_scan}, {"ssm_scan_simple", plan_ssm_scan_simple}, {"ssm_scan_gate", plan_ssm_scan}};

}  // namespace
}  // namespace fusebench::vulkan
