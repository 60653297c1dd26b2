// Chooses the shader and the grid for a delta net.
#include "core/kernels/delta_net.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>
#include <numeric>

#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "vulkan/dispatch.hpp"

namespace fusebench::vulkan {
namespace {

/// Below this, the decode shader is the faster.
constexpr int64_t kFewestTiledTokens = 8;
constexpr int64_t kLargestHead = 512;

/// How a state's rows are dealt to lanes. delta_net.glsl has the words.
struct Teams {
  int64_t lanes, packs, rows;

  Teams(const DeltaNetSizes& sizes, const Gpu& gpu, int64_t wanted_rows)
      : lanes(std::min<int64_t>(std::bit_ceil<uint64_t>(ceil_div(sizes.head_dim, 8)), gpu.subgroup_size)),
        packs(ceil_div(sizes.head_dim, 4 * lanes)),
        rows(std::gcd(wanted_rows, std::gcd(sizes.head_dim, lanes))) {}

  int64_t iterations_per_token() const { return 8 * packs * (rows + 3) + 16 * rows + 16; }
};

Params constants_of(const Step& step, const Teams& teams) {
  const DeltaNetSizes sizes(step);
  const bool is_packed =
      step.is_vectorizable({"q", "k", "state", "state_out"}) && (!sizes.per_channel || step["g"].is_vectorizable());
  return {{"n_seqs", sizes.n_seqs},
          {"n_tokens", sizes.n_tokens},
          {"n_head", sizes.n_head},
          {"n_key_head", sizes.n_key_head},
          {"head_run", sizes.head_run},
          {"head_dim", sizes.head_dim},
          {"snapshots", sizes.snapshots},
          {"per_channel", int64_t{sizes.per_channel}},
          {"is_block", int64_t{sizes.is_block}},
          {"is_packed", int64_t{is_packed}},
          {"one_token", int64_t{sizes.n_tokens == 1}},
          {"lanes", teams.lanes},
          {"packs", teams.packs},
          {"rows", teams.rows},
          {"eps", step.scalars.real("eps", 0)},
          {"out_scale", 1 / std::sqrt(static_cast<double>(sizes.head_dim))},
          // This stride grows with the sequences. Where it is unused, one pipeline serves any number of them.
          {"snapshot_stride", sizes.snapshots > 1 ? step["state_out"].stride[0] : 0}};
}

/// One dispatch, unless the driver's loop budget calls for more. `spare_tokens` are walked past the end.
Dispatches dispatches_of(Dispatch whole, const Teams& teams, int64_t spare_tokens, const Gpu& gpu) {
  const int64_t affordable = std::max<int64_t>(gpu.loop_budget / teams.iterations_per_token() - spare_tokens, 1);
  Dispatches dispatches;
  for (const Step& piece : in_pieces_of(whole.step, gpu.loop_budget > 0 ? affordable : tokens_of(whole.step))) {
    whole.step = piece;
    whole.values = constants_of(piece, teams);
    whole.loop_iterations = (tokens_of(piece) + spare_tokens) * teams.iterations_per_token();
    dispatches.push_back(whole);
  }
  return dispatches;
}

Dispatches plan_token_by_token(const Step& step, const Gpu& gpu) {
  constexpr int64_t kResidentStates = 8192;  // of a multiprocessor
  const DeltaNetSizes sizes(step);
  if (sizes.head_dim > kLargestHead)
    throw Refusal(
        fmt::format("a state's row must fit in a subgroup's registers: head_dim may be up to {}", kLargestHead));
  // Two rows a team keep the memory bus full. A lone sequence is quicker with one, on twice the threads.
  const bool is_lone = sizes.n_tokens == 1 && step["state_out"].elements() <= gpu.multiprocessors * kResidentStates;
  const Teams teams(sizes, gpu, is_lone ? 1 : 2);
  const int64_t threads = std::min<int64_t>(is_lone ? 128 : 256, gpu.max_threads);
  const int64_t groups = ceil_div(sizes.n_seqs * sizes.n_head * sizes.head_dim / teams.rows * teams.lanes, threads);
  return dispatches_of({"gated_delta_net_decode", step, groups, threads}, teams, 2, gpu);
}

/// Empty if it does not fit the device.
Dispatches plan_tiled(const Step& step, const Gpu& gpu) {
  constexpr int64_t kTile = 8, kMostPacks = 8;
  const DeltaNetSizes sizes(step);
  const Teams teams(sizes, gpu, 2);
  const int64_t threads = std::max(teams.lanes * kTile, gpu.subgroup_size), tile = threads / teams.lanes;
  const int64_t token_bytes = 16 * teams.lanes * teams.packs * (sizes.per_channel ? 3 : 2) + 4 * tile * teams.rows + 32;
  if (sizes.head_dim > kLargestHead || teams.packs > kMostPacks || threads > gpu.max_threads ||
      tile * token_bytes > gpu.max_shared_bytes)
    return {};
  const int64_t groups = sizes.n_seqs * sizes.n_head * ceil_div(sizes.head_dim, tile * teams.rows);
  return dispatches_of({"gated_delta_net_prefill", step, groups, threads}, teams, tile + 2, gpu);
}

Dispatches plan_simple(const Step& step, const Gpu& gpu) { return plan_token_by_token(with_gate_names(step), gpu); }

Dispatches plan_delta_net(const Step& given, const Gpu& gpu) {
  const Step step = with_gate_names(given);
  const DeltaNetSizes sizes(step);
  // The prefill shader writes one state, so it can only reach as far as the oldest snapshot.
  const int64_t tiled_tokens = sizes.n_tokens - (sizes.snapshots - 1);
  if (tiled_tokens < kFewestTiledTokens) return plan_token_by_token(step, gpu);
  const auto parts = sizes.snapshots > 1 ? split_tokens(step, tiled_tokens) : std::vector{step};
  Dispatches dispatches = plan_tiled(parts.front(), gpu);
  if (dispatches.empty()) return plan_token_by_token(step, gpu);
  if (parts.size() > 1) std::ranges::move(plan_token_by_token(parts.back(), gpu), std::back_inserter(dispatches));
  return dispatches;
}

const Registration<Planner> kKernels = {
    {"gated_delta_net", plan_delta_net}, {"gated_delta_net_simple", plan_simple}, {"delta_net_block", plan_delta_net}};

}  // namespace
}  // namespace fusebench::vulkan
