#include "core/arithmetic.hpp"
#include "vulkan/dispatch.hpp"

namespace fusebench::vulkan {
namespace {

Dispatches plan_hc_comb(const Step& step, const Gpu& gpu) {
  const int64_t tokens = step["mixes"].shape[0];
  return {{.shader = "hc_comb",
           .step = step,
           .groups = ceil_div(tokens, gpu.subgroup_size),
           .threads = gpu.subgroup_size,
           .values = {{"n_tokens", tokens}, {"is_packed", int64_t{step.is_vectorizable({"mixes", "base", "comb"})}}},
           .loop_iterations = 12 * step.scalars.integer("n_iter") + 64}};
}

const Registration<Planner> kKernels = {{"hc_comb", plan_hc_comb}};

}  // namespace
}  // namespace fusebench::vulkan
