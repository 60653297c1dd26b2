// The selective scans. docs/ops.md has the maths.
#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/kernel_spec.hpp"
#include "core/kernels/scan_step.hpp"

namespace fusebench {
namespace {

void check_scan(const Step& step) {
  const ScanSizes sizes(step);
  if (sizes.n_head % sizes.n_group != 0)
    throw UsageError(fmt::format("{} groups do not divide {} heads", sizes.n_group, sizes.n_head));
  if (sizes.mamba1 && step["A"].columns() != sizes.d_state)
    throw UsageError("A must have one value for each head, or one for each of its states");
  check_states(step);
}

KernelSpec scan(std::string does, const std::vector<OperandSpec>& more = {}, std::string same_as = {}) {
  KernelSpec spec{.does = std::move(does),
                  .inputs = {{"state", "slots,H,P,N"},
                             {"x", "S,T,H,P"},
                             {"dt", "S,T,H"},
                             {"A", "H,a"},
                             {"B", "S,T,G,N"},
                             {"C", "S,T,G,N"},
                             {"ids", "S", Types::i32, kOptional, "slots"}},
                  .outputs = {{"y", "S,T,H,P"}, {"state_out", "snapshots,S,H,P,N"}},
                  .check = check_scan,
                  .same_as = std::move(same_as)};
  spec.inputs.insert(spec.inputs.end(), more.begin(), more.end());
  return spec;
}

const Registration<KernelSpec> kKernels = {
    {"ssm_scan", scan("the op, where a is 1 or N; without ids, sequence q starts from slot q")},
    {"ssm_scan_simple", scan("the same, a token at a time", {}, "ssm_scan")},
    {"ssm_scan_gate", scan("the op", {{"dt_bias", "H"}, {"D", "H"}, {"z", "S,T,H,P"}})},
};

}  // namespace
}  // namespace fusebench
