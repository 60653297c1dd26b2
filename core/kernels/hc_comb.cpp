// DeepSeek V4's mixing matrix for its residual streams. docs/layer-ops.md has the maths.
#include "core/kernels/hc_comb.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/kernel_spec.hpp"

namespace fusebench {
namespace {

void check_comb(const Step& step) {
  if (const int64_t rounds = step.scalars.integer("n_iter"); rounds < 1 || rounds > kMostCombRounds)
    throw UsageError(fmt::format("n_iter is {}, but must be from 1 to {}", rounds, kMostCombRounds));
  if (step.scalars.real("eps") < 0) throw UsageError("eps must not be negative");
}

const Registration<KernelSpec> kKernels = {{"hc_comb",
                                            {.does = "the op",
                                             .inputs = {{"mixes", "T,24"}, {"scale", "3"}, {"base", "24"}},
                                             .outputs = {{"comb", "T,4,4"}},
                                             .scalars = {{"eps"}, {"n_iter", ScalarSpec::Kind::whole, 20}},
                                             .check = check_comb}}};

}  // namespace
}  // namespace fusebench
