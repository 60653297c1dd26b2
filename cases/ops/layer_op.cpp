#include "cases/ops/layer_op.hpp"

#include <algorithm>

#include "cases/chain_file/instance.hpp"
#include "core/kernel_spec.hpp"

namespace fusebench {
namespace {

std::vector<std::string> scalars_of(const std::string& kernel) {
  const std::vector<ScalarSpec>& scalars = find_kernel(kernel)->scalars;
  std::vector<std::string> names(scalars.size());
  std::ranges::transform(scalars, names.begin(), &ScalarSpec::name);
  return names;
}

Expression number(int64_t value) { return {.number = static_cast<double>(value)}; }

}  // namespace

void LayerOp::complete(Params& params) const {
  const Signature tensors = signature(params);
  Step step{name(), {}, {}};
  for (const TensorSpec& spec : tensors.inputs) step.inputs.push_back({spec.name, {spec.type, 0, spec.shape, {}}});
  for (const TensorSpec& spec : tensors.outputs) {
    step.outputs.push_back({spec.name, {spec.type, 0, spec.shape, {}}});
    if (spec.written > 0) step[spec.name].shape[0] = spec.written;
  }
  for (const std::string& scalar : scalars_of(name())) step.scalars.set(scalar, params.at(scalar));
  check_step(*find_kernel(name()), step);
}

Variant LayerOp::launch_of(std::string variant, Role role, const std::string& kernel) const {
  return single_launch(std::move(variant), role, kernel, scalars_of(kernel));
}

std::vector<Variant> LayerOp::fused_and_chains(AddNodes add_nodes) const {
  return {fused(),
          {"unfused", [=](const Problem& problem, Chain& chain) { add_nodes(problem, chain, false); }, Role::unfused},
          {"upstream", [=](const Problem& problem, Chain& chain) { add_nodes(problem, chain, true); }, Role::upstream}};
}

void add_chain_text(const std::string& text, const Problem& problem, Chain& chain, const Grouping& grouping) {
  std::vector<ChainFile::Input> inputs;
  for (const auto& [name, view] : problem.layout().inputs) {
    ChainFile::Input& input = inputs.emplace_back(ChainFile::Input{.name = name, .line = 0, .type = view.type});
    std::ranges::transform(view.shape, std::back_inserter(input.shape), number);
    if (view.type == DType::i32) input.range = {number(0), number(0)};  // the op has seen to its indices
  }
  std::vector<Expression> outputs;
  for (const Operand& output : problem.layout().outputs)
    outputs.push_back({.kind = Expression::Kind::name, .text = output.name});
  const Params& params = problem.params();
  add_grouped_steps(Instance(inputs, outputs, parse_chain(text, 1), params).graph, grouping,
                    {"n_tokens", params.integer("n_tokens")}, problem, chain);
}

}  // namespace fusebench
