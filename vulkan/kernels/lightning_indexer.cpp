// Chooses the shader and the grid for the indexer.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "vulkan/dispatch.hpp"

namespace fusebench::vulkan {
namespace {

constexpr int64_t kThreads = 128;
/// lightning_indexer_tiled.comp's own.
constexpr int64_t kTileHeads = 64, kTileKeys = 128, kDepth = 16;
/// Below this many heads in all, a tile would be mostly padding.
constexpr int64_t kFewestTiledHeads = 24;
constexpr int64_t kLargestHead = 1024;

std::optional<Dispatch> on_matrices(const Step& step, const Params& sizes, const Gpu& gpu) {
  constexpr int64_t kSubgroups = 8, kKeyTiles = 2;
  constexpr int64_t kLargestHeldKey = 128;  // which makes 64 registers of keys
  const int64_t heads = sizes.integer("n_head"), size = sizes.integer("head_dim"), scores = sizes.integer("n_scores");
  const int64_t side = gpu.matrix_side;
  // A tile of keys is loaded as it lies, so it cannot be gathered or converted.
  if (side == 0 || step["keys"].type != DType::f16 || step.has("cells") || !step.is_vectorizable({"q", "keys"}))
    return {};
  if (heads < kFewestTiledHeads || size % side != 0 || size > kLargestHeldKey || scores < side) return {};

  const int64_t padded_heads = round_up(heads, side), threads = kSubgroups * gpu.subgroup_size;
  const int64_t shared_bytes = int64_t{sizeof(float)} * (padded_heads * (size + 10) + kSubgroups * side * side);
  if (threads > gpu.max_threads || padded_heads > threads || shared_bytes > gpu.max_shared_bytes) return {};
  return Dispatch{
      .shader = "lightning_indexer_matrices",
      .step = step,
      .groups = sizes.integer("n_seqs") * sizes.integer("n_tokens") * ceil_div(scores, kSubgroups * kKeyTiles * side),
      .threads = threads,
      .values = sizes.with({{"side", side}, {"key_tiles", kKeyTiles}}),
      .loop_iterations = 2 * padded_heads * size};
}

Dispatches plan_indexer(const Step& step, const Gpu& gpu) {
  const Dims& shape = step["q"].shape;
  const int64_t seqs = shape[0], tokens = shape[1], heads = shape[2], size = shape[3], scores = step["score"].columns();
  const Params sizes = {
      {"n_seqs", seqs}, {"n_tokens", tokens}, {"n_head", heads}, {"head_dim", size}, {"n_scores", scores}};
  if (const std::optional<Dispatch> dispatch = on_matrices(step, sizes, gpu)) return {*dispatch};

  const bool has_packed_rows = step.is_vectorizable({"q", "keys"});
  if (has_packed_rows && size % kDepth == 0 && heads <= kTileHeads && tokens * heads >= kFewestTiledHeads) {
    const int64_t padded_heads = round_up(heads, 4);
    return {{.shader = "lightning_indexer_tiled",
             .step = step,
             .groups = seqs * ceil_div(tokens, kTileHeads / padded_heads) * ceil_div(scores, kTileKeys),
             .threads = kThreads,
             .values = sizes.with({{"padded_heads", padded_heads}}),
             .loop_iterations = 24 * size + 256}};
  }

  if (size > kLargestHead)
    throw Refusal(fmt::format("a key must fit in a subgroup's registers: head_dim may be up to {}", kLargestHead));
  constexpr int64_t kKeysPerTeam = 8;
  const int64_t lanes = std::min<int64_t>(std::bit_ceil<uint64_t>(ceil_div(size, 8)), gpu.subgroup_size);
  const int64_t octets = ceil_div(size, 8 * lanes);
  const bool is_packed = has_packed_rows && size == 8 * lanes * octets;
  const int64_t rows = is_packed ? std::min(kKeysPerTeam, lanes) : 1;
  return {
      {.shader = "lightning_indexer_decode",
       .step = step,
       .groups = seqs * tokens * ceil_div(scores, kThreads / lanes * rows),
       .threads = kThreads,
       .values = sizes.with({{"lanes", lanes}, {"rows", rows}, {"octets", octets}, {"is_packed", int64_t{is_packed}}}),
       .loop_iterations = (heads + rows) * (octets * (rows + 10) + 16)}};
}

const Registration<Planner> kKernels = {{"lightning_indexer", plan_indexer}};

}  // namespace
}  // namespace fusebench::vulkan
