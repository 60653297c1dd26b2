#include <algorithm>
#include <bit>

#include "cases/ops/mask_step.hpp"
#include "vulkan/kernels/kernels.hpp"

namespace fusebench::vulkan {
namespace {

/// A thread for each of the 512 picks that most models have.
constexpr int64_t kMaskThreads = 512;
constexpr int64_t kSimpleThreads = 1024;
constexpr int64_t kGroupsPerMultiprocessor = 2;
/// 8 KiB of bits for f16: small enough never to limit occupancy, long enough that few tiles reread a row's picks.
constexpr int64_t kTilePacks = 8192;

/// A power of two, and no more than short rows have work for.
int64_t threads_for(int64_t work, int64_t wanted, const Gpu& gpu) {
  const auto most = std::bit_floor<uint64_t>(std::min(wanted, gpu.max_threads));
  return static_cast<int64_t>(work <= 64 ? std::max<uint64_t>(gpu.subgroup_size, 16) : most);
}

int64_t pieces_per_pick(const Step& step) {
  return !step.has("blocks") ? 1 : step["blocks"].columns() / (step["blocks"].is_vectorizable() ? 4 : 1);
}

Dispatch mask_dispatch(const char* shader, const Step& step, int64_t threads, int64_t group_packs) {
  const MaskSizes size(step);
  const View& mask = step["mask"];
  const int64_t groups_per_row = ceil_div(packs_per_row(step["out"]), group_packs);
  const Params values = {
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
      {"tile_capacity", kTilePacks},
      {"cells_per_pick", std::max<int64_t>(size.block, 1)},
      {"one_pack_each", int64_t{group_packs == threads}},
      {"packs_per_group", group_packs},
      {"groups_per_row", groups_per_row}};
  const int64_t marking = 6 * ceil_div(size.k * pieces_per_pick(step) + size.n_extra, threads);
  return {shader,  step,   size.rows * groups_per_row,
          threads, values, marking + 20 * ceil_div(std::min(group_packs, kTilePacks), threads)};
}

int64_t threads_to_select(const View& score, int64_t k, const Gpu& gpu) {
  constexpr int64_t kBytesPerThread = 32;  // the histogram and the shortlist
  const int64_t affordable = (gpu.max_shared_bytes - kTilePacks - kKiB) / kBytesPerThread;
  return threads_for(score.columns(), std::min(selection_threads(score.columns(), k), affordable), gpu);
}

void add_selection(Dispatch& dispatch) {
  const View& score = dispatch.step["score"];
  const int64_t digit_bits = std::countr_zero<uint64_t>(4 * dispatch.threads);
  dispatch.values =
      dispatch.values.with({{"digit_bits", digit_bits}, {"packed_scores", int64_t{score.is_vectorizable()}}});
  dispatch.loop_iterations += (ceil_div(64, digit_bits) + 8) * (ceil_div(score.columns(), dispatch.threads) + 128);
}

}  // namespace

Dispatches plan_top_k_mask(const Step& step, const Gpu& gpu) {
  const MaskSizes size(step);
  const int64_t threads = threads_for(std::max(packs_per_row(step["out"]), size.k), kMaskThreads, gpu);
  const int64_t packs = std::min<int64_t>(
      packs_per_block(step["out"], kGroupsPerMultiprocessor * gpu.multiprocessors, threads), kTilePacks);
  return {mask_dispatch("top_k_mask", step, threads, packs)};
}

Dispatches plan_top_k_mask_simple(const Step& step, const Gpu& gpu) {
  const MaskSizes size(step);
  const int64_t threads = threads_for(std::max(size.n_kv, size.k), kSimpleThreads, gpu);
  Dispatch dispatch = mask_dispatch("top_k_mask_simple", step, threads, packs_per_row(step["out"]));
  dispatch.loop_iterations += ceil_div(size.n_kv, threads);
  return {dispatch};
}

Dispatches plan_top_k_select_mask(const Step& step, const Gpu& gpu) {
  const int64_t threads = threads_to_select(step["score"], MaskSizes(step).k, gpu);
  const int64_t packs = packs_per_block(step["out"], gpu.multiprocessors, threads);
  Dispatch dispatch = mask_dispatch("top_k_select_mask", step, threads, packs);
  dispatch.loop_iterations =
      ceil_div(packs, kTilePacks) * (dispatch.loop_iterations + 2 * ceil_div(step["score"].columns(), threads));
  add_selection(dispatch);
  return {dispatch};
}

Dispatches plan_top_k(const Step& step, const Gpu& gpu) {
  const View& score = step["score"];
  Dispatch dispatch{"top_k",
                    step,
                    score.rows(),
                    threads_to_select(score, step["picks"].columns(), gpu),
                    {{"choices", score.columns()}, {"k", step["picks"].columns()}}};
  add_selection(dispatch);
  return {dispatch};
}

}  // namespace fusebench::vulkan
