#include "core/kernels/moe_route.hpp"

#include <fmt/format.h>

#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "vulkan/dispatch.hpp"

namespace fusebench::vulkan {
namespace {

Dispatches plan_moe_route(const Step& step, const Gpu& gpu) {
  constexpr int64_t kPerThread = 8, kBytesPerExpert = 12, kBytesPerThread = 8;
  const int64_t tokens = step["logits"].shape[0], experts = step["logits"].columns(), k = step["ids"].columns();
  const int64_t threads =
      std::min(round_up(std::max(ceil_div(experts, kPerThread), k), gpu.subgroup_size), gpu.max_threads);
  if (experts * kBytesPerExpert + threads * kBytesPerThread + 4 * k + 16 > gpu.max_shared_bytes)
    throw Refusal(fmt::format("{} experts do not fit in this device's shared memory", experts));
  const int64_t per_thread = ceil_div(experts, threads);
  return {{.shader = "moe_route",
           .step = step,
           .groups = tokens,
           .threads = threads,
           .values = {{"n_tokens", tokens},
                      {"n_experts", experts},
                      {"per_thread", per_thread},
                      {"gating_kind", static_cast<int64_t>(gating_of(step.scalars))},
                      {"normalizes", step.scalars.integer("normalize")},
                      {"least_sum", kLeastWeightSum}},
           .loop_iterations = (experts + 16) * per_thread + 2 * (threads + k)}};
}

const Registration<Planner> kKernels = {{"moe_route", plan_moe_route}};

}  // namespace
}  // namespace fusebench::vulkan
