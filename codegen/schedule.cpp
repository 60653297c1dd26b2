#include "codegen/schedule.hpp"

#include <algorithm>
#include <bit>

#include "core/arithmetic.hpp"

namespace fusebench::codegen {
namespace {

/// A block is whole subgroups on any GPU.
constexpr int64_t kWidestSubgroup = 64;
/// With fewer threads than this in all, a large GPU is mostly idle, and latency is all that counts.
constexpr int64_t kThreadsToFill = 65536;
/// Small blocks spread decode over more multiprocessors.
constexpr int64_t kDecodeThreads = 128;
constexpr int64_t kPrefillThreads = 256;
/// From this many packs on, a thread takes two: more warps would only lengthen the reduction.
constexpr int64_t kLongRow = 256;

int64_t power_of_two(int64_t least) { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(least))); }

int64_t longest_column(const Stage& stage) {
  int64_t packs = 1;
  for (const auto& [variable, column] : stage.columns) packs = std::max(packs, column.packs);
  return packs;
}

}  // namespace

Schedule::Schedule(const Kernel& kernel, int64_t max_threads) : threads(kWidestSubgroup) {
  for (const codegen::Stage& stage : kernel.stages) {
    const int64_t packs = longest_column(stage);
    const bool is_decode = stage.rows * std::max<int64_t>(kernel.slabs, 1) * packs < kThreadsToFill;
    const bool ranks = std::ranges::any_of(stage.stores, [](const Store& store) { return store.rank >= 0; });
    const int64_t wanted = packs > kLongRow && !ranks ? ceil_div(packs, 2) : packs;
    const int64_t usual = is_decode ? kDecodeThreads : kPrefillThreads;
    const bool is_whole_block = kernel.stages.size() == 1 && wanted > usual;
    const int64_t team =
        std::min(is_whole_block ? round_up(wanted, kWidestSubgroup) : power_of_two(wanted), max_threads);
    stages.push_back({team, is_decode});
    const int64_t of_one_slab = kernel.slabs > 0 ? power_of_two(team * stage.rows) : usual;
    threads = std::max({threads, team, std::min(of_one_slab, max_threads)});
  }
}

int64_t Schedule::blocks(const Kernel& kernel) const {
  int64_t sum = 0;
  for (size_t stage = 0; stage < stages.size(); ++stage)
    sum += ceil_div(kernel.stages[stage].rows, rows_per_block(stage));
  return kernel.slabs > 0 ? kernel.slabs : sum;
}

}  // namespace fusebench::codegen
