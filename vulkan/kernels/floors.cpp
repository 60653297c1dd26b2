#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "vulkan/dispatch.hpp"

namespace fusebench::vulkan {
namespace {

struct Way {
  int64_t packs;  // for each thread
  int64_t threads;
  int64_t width = 4;
  bool stores_wait = true;
};

constexpr Way kWays[] = {{1, 256}, {2, 256}, {4, 256}, {1, 128, 4, false}, {1, 256, 1}, {1, 256, 1, false}};

Dispatches plan_floor_move(const Step& step, const Gpu& gpu) {
  // A software driver's times mean nothing, and are not worth a search.
  const int64_t ways = gpu.loop_budget > 0 ? 1 : std::ssize(kWays);
  if (step.scalars.integer("way") >= ways) throw Refusal("there is no such way to move bytes");
  const auto [packs, wanted_threads, width, stores_wait] = kWays[step.scalars.integer("way")];
  const int64_t threads = std::min(wanted_threads, gpu.max_threads);
  const int64_t reads = step["src"].elements() / width;
  const int64_t writes = step["dst"].elements() / width;
  const int64_t groups = ceil_div(std::max(reads, writes), packs * threads);
  return {{"floor_move",
           step,
           groups,
           threads,
           {{"packs", packs},
            {"width", width},
            {"stores_wait", int64_t{stores_wait}},
            {"reads", reads},
            {"writes", writes},
            {"writes_each", ceil_div(writes, groups * threads)}}}};
}

Dispatch multiply_matrices(const Step& step, const Gpu& gpu, int64_t threads) {
  constexpr int64_t kChains = 4;
  const int64_t side = gpu.matrix_side;
  const int64_t per_round = gpu.multiprocessors * (threads / gpu.subgroup_size) * kChains * side * side * side;
  const int64_t rounds = step.scalars.integer("products") * step.scalars.integer("count") / per_round;
  return {"floor_multiply_matrices",
          step,
          gpu.multiprocessors,
          threads,
          {{"side", side}, {"chains", kChains}, {"rounds", rounds}}};
}

Dispatches plan_floor_multiply(const Step& step, const Gpu& gpu) {
  constexpr int64_t kGroupsPerMultiprocessor = 4;
  constexpr int64_t kPerRound = 128;
  const int64_t threads = std::min<int64_t>(256, gpu.max_threads);
  if (gpu.matrix_side > 0) return {multiply_matrices(step, gpu, threads)};
  const int64_t groups = kGroupsPerMultiprocessor * gpu.multiprocessors;
  return {{"floor_multiply",
           step,
           groups,
           threads,
           {{"per_round", kPerRound}, {"rounds", step.scalars.integer("count") / (groups * threads * kPerRound)}}}};
}

const Registration<Planner> kKernels = {{"floor_move", plan_floor_move}, {"floor_multiply", plan_floor_multiply}};

}  // namespace
}  // namespace fusebench::vulkan
