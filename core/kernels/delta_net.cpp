// The gated delta net. docs/layer-ops.md has the maths.
#include "core/kernels/delta_net.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/kernel_spec.hpp"

namespace fusebench {
namespace {

void check_delta_net(const Step& step) {
  const DeltaNetSizes sizes(step);
  if (sizes.n_head % sizes.n_key_head != 0)
    throw UsageError(fmt::format("{} key heads do not divide {} value heads", sizes.n_key_head, sizes.n_head));
  if (sizes.per_channel && step["g"].columns() != sizes.head_dim)
    throw UsageError("g must have one value for each head, or one for each of its key's elements");
  if (step.scalars.real("eps", 0) < 0) throw UsageError("eps must not be negative");
  check_states(step);
}

KernelSpec delta_net(std::string does, const std::vector<OperandSpec>& gates, std::vector<ScalarSpec> scalars = {},
                     std::string same_as = {}) {
  std::vector<OperandSpec> inputs = {{"q", "S,T,Hk,D"}, {"k", "S,T,Hk,D"}, {"v", "S,T,H,D"}};
  inputs.insert(inputs.end(), gates.begin(), gates.end());
  inputs.insert(inputs.end(), {{"state", "slots,H,D,D"}, {"ids", "S", Types::i32, kOptional, "slots"}});
  scalars.push_back({"head_order", ScalarSpec::Kind::word, "tiled", {"tiled", "grouped"}});
  return {.does = std::move(does),
          .inputs = std::move(inputs),
          .outputs = {{"out", "S,T,H,D"}, {"state_out", "snapshots,S,H,D,D"}},
          .scalars = std::move(scalars),
          .check = check_delta_net,
          .same_as = std::move(same_as)};
}

const std::vector<OperandSpec> kGates = {{"g", "S,T,H,a"}, {"beta", "S,T,H"}};

const Registration<KernelSpec> kKernels = {
    {"gated_delta_net", delta_net("the op, where a is 1 or D; without ids, sequence q starts from slot q", kGates)},
    {"gated_delta_net_simple", delta_net("the same, a token at a time", kGates, {}, "gated_delta_net")},
    {"delta_net_block",
     delta_net("the op", {{"alpha", "S,T,H"}, {"b", "S,T,H"}, {"dt_bias", "H"}, {"A", "H"}}, {{"eps"}})},
};

}  // namespace

DeltaNetSizes::DeltaNetSizes(const Step& step)
    : n_seqs(step["v"].shape[0]),
      n_tokens(step["v"].shape[1]),
      n_head(step["v"].shape[2]),
      n_key_head(step["k"].shape[2]),
      head_dim(step["v"].shape[3]),
      snapshots(step["state_out"].shape[0]),
      head_run(step.scalars.text("head_order") == "grouped" ? n_head / n_key_head : 1),
      per_channel(step.has("g") && step["g"].columns() > 1),
      is_block(step.has("A")) {}

Step with_gate_names(Step step) {
  for (Operand& input : step.inputs) {
    if (input.name == "alpha") input = {"g", input.view.broadcast(3, 1)};
    if (input.name == "b") input.name = "beta";
  }
  return step;
}

}  // namespace fusebench
