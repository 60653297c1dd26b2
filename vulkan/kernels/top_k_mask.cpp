#include <algorithm>
#include <bit>

#include "core/kernels/mask_step.hpp"
#include "vulkan/dispatch.hpp"

namespace fusebench::vulkan {
namespace {

/// A thread for each of the 512 picks that most models have.
constexpr int64_t kMaskThreads = 512;
constexpr int64_t kSimpleThreads = 1024;
constexpr int64_t kGroupsPerMultiprocessor = 2;
/// 8 KiB of bits for f16: long enough that few tiles reread a row's picks.
constexpr int64_t kTilePacks = 8192;
/// Longer tiles leave multiprocessors idle at the end, and shorter ones reread the picks too often.
constexpr int64_t kLongestMaskTile = kTilePacks / 2;
/// About the longest with which an NVIDIA multiprocessor holds two selections of 512 threads, or three of 256.
constexpr int64_t kShortTilePacks = 3328;
/// And six of 128.
constexpr int64_t kShortestTilePacks = 1536;

/// A power of two, and no more than short rows have work for.
int64_t threads_for(int64_t work, int64_t wanted, const Gpu& gpu) {
  const auto most = std::bit_floor<uint64_t>(std::min(wanted, gpu.max_threads));
  return static_cast<int64_t>(work <= 64 ? std::max<uint64_t>(gpu.subgroup_size, 16) : most);
}

int64_t pieces_per_pick(const Step& step) {
  return !step.has("blocks") ? 1 : step["blocks"].columns() / (step["blocks"].is_vectorizable() ? 4 : 1);
}

Dispatch mask_dispatch(const char* shader, const Step& step, int64_t threads, const RowShares& shares,
                       int64_t tile_packs = kTilePacks) {
  const MaskSizes size(step);
  const View& mask = step["mask"];
  const Params values = {
      {"one_row", int64_t{size.rows == 1}},
      {"n_head", size.n_head},
      {"n_tokens", size.n_tokens},
      {"n_kv", size.n_kv},
      {"choices", size.choices},
      {"k", size.k},
      {"n_extra", size.n_extra},
      {"pieces_per_pick", pieces_per_pick(step)},
      {"packed_blocks", int64_t{step.has("blocks") && step["blocks"].is_vectorizable()}},
      // Specialised for want of push constants, so kept from varying with the context where it can be.
      {"mask_head_stride", mask.shape[1] > 1 ? mask.stride[1] : 0},
      {"whole_packs", int64_t{step.is_vectorizable({"mask", "out"})}},
      {"tile_capacity", tile_packs},
      {"cells_per_pick", std::max<int64_t>(size.block, 1)},
      {"one_pack_each", int64_t{shares.has_one_pack_each(threads)}},
      {"whole_rows", shares.whole_rows},
      {"packs_per_group", shares.packs_per_block},
      {"groups_per_row", shares.blocks_per_row}};
  const int64_t marking = 6 * ceil_div(size.k * pieces_per_pick(step) + size.n_extra, threads);
  return {shader,  step,   shares.blocks,
          threads, values, marking + 20 * ceil_div(std::min(shares.longest_share, tile_packs), threads)};
}

/// Four for each thread that scans them.
int64_t bins_for(int64_t threads) { return 4 * std::min<int64_t>(threads, 256); }

/// The most of the `wanted` threads that the device holds.
int64_t threads_to_select(int64_t work, int64_t wanted, const Gpu& gpu) {
  // The shortlist, the histogram, the tile and the rest.
  while (32 * wanted + 4 * bins_for(wanted) + kTilePacks + 3 * kKiB > gpu.max_shared_bytes) wanted /= 2;
  return threads_for(work, wanted, gpu);
}

void add_selection(Dispatch& dispatch) {
  const View& score = dispatch.step["score"];
  const int64_t digit_bits = std::countr_zero<uint64_t>(bins_for(dispatch.threads));
  dispatch.values = dispatch.values.with({{"digit_bits", digit_bits},
                                          {"packed_scores", int64_t{score.is_vectorizable()}},
                                          {"is_short_row", int64_t{score.columns() <= 4 * dispatch.threads}}});
  dispatch.path = std::to_string(dispatch.threads) + " threads a workgroup";
  dispatch.loop_iterations += (ceil_div(64, digit_bits) + 8) * (ceil_div(score.columns(), dispatch.threads) + 128);
}

Dispatches plan_top_k_mask(const Step& step, const Gpu& gpu) {
  const MaskSizes size(step);
  const int64_t threads = threads_for(std::max(packs_per_row(step["out"]), size.k), kMaskThreads, gpu);
  const RowShares shares(step["out"], 0, kGroupsPerMultiprocessor * gpu.multiprocessors, threads, kLongestMaskTile);
  return {mask_dispatch("top_k_mask", step, threads, shares)};
}

Dispatches plan_top_k_mask_simple(const Step& step, const Gpu& gpu) {
  const MaskSizes size(step);
  const int64_t threads = threads_for(std::max(size.n_kv, size.k), kSimpleThreads, gpu);
  Dispatch dispatch = mask_dispatch("top_k_mask_simple", step, threads, RowShares(step["out"], size.rows, 1, 1));
  dispatch.loop_iterations += ceil_div(size.n_kv, threads);
  return {dispatch};
}

/// Shared memory limits how many selections a multiprocessor holds. With this many rows, a short tile lets in more.
bool is_crowded(const MaskSizes& size, const Gpu& gpu) { return size.rows > 4 * gpu.multiprocessors; }

int64_t fused_selection_threads(const MaskSizes& size, int64_t packs, const Gpu& gpu) {
  const int64_t wanted = selection_threads(size.rows, size.choices, size.k, packs, gpu.multiprocessors);
  if (wanted != kFewThreads || size.rows <= gpu.multiprocessors) return wanted;
  // With a long tile, a group of 512 has a multiprocessor to itself, and leaves half of it idle.
  if (size.choices > 32 * kFewThreads) return kManyThreads;
  if (size.k <= kFewThreads) return kFewThreads / 2;
  return is_crowded(size, gpu) ? kFewThreads : kManyThreads;
}

int64_t selection_tile_packs(const MaskSizes& size, int64_t threads, const Gpu& gpu) {
  if (!is_crowded(size, gpu) || threads == kManyThreads) return kTilePacks;
  return threads > kFewestThreads ? kShortTilePacks : kShortestTilePacks;
}

Dispatches plan_top_k_select_mask(const Step& step, const Gpu& gpu) {
  const MaskSizes size(step);
  const int64_t packs = packs_per_row(step["out"]);
  const int64_t threads =
      threads_to_select(std::max(size.choices, packs), fused_selection_threads(size, packs, gpu), gpu);
  const RowShares shares = selection_shares(step, gpu.multiprocessors, threads);
  const int64_t tile_packs = selection_tile_packs(size, threads, gpu);
  Dispatch dispatch = mask_dispatch("top_k_select_mask", step, threads, shares, tile_packs);
  dispatch.loop_iterations =
      ceil_div(shares.longest_share, tile_packs) *
      (dispatch.loop_iterations + 2 * ceil_div(step["score"].columns() * pieces_per_pick(step), threads));
  add_selection(dispatch);
  return {dispatch};
}

Dispatches plan_top_k(const Step& step, const Gpu& gpu) {
  const View& score = step["score"];
  const int64_t k = step["picks"].columns();
  const int64_t wanted = selection_threads(score.rows(), score.columns(), k, 0, gpu.multiprocessors);
  Dispatch dispatch{"top_k",
                    step,
                    score.rows(),
                    threads_to_select(score.columns(), wanted, gpu),
                    {{"choices", score.columns()}, {"k", k}}};
  add_selection(dispatch);
  return {dispatch};
}

const Registration<Planner> kKernels = {{"top_k_mask", plan_top_k_mask},
                                        {"top_k_mask_simple", plan_top_k_mask_simple},
                                        {"top_k_select_mask", plan_top_k_select_mask},
                                        {"top_k", plan_top_k}};

}  // namespace
}  // namespace fusebench::vulkan
