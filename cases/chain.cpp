#include "cases/chain.hpp"

#include <algorithm>

#include "codegen/lower.hpp"
#include "core/errors.hpp"
#include "core/kernel_spec.hpp"

namespace fusebench {
namespace {

/// Kernels read and write in any order, so none can work in place.
void require_no_overlap(const Params& params) {
  if (!params.has("overlap")) return;
  throw OutsideDomain("the output overlaps the input '" + params.text("overlap") + "'");
}

}  // namespace

Chain::Chain(const Problem& problem, const Variant& variant, std::string backend)
    : backend_(std::move(backend)), arena_(problem.layout().arena) {
  require_no_overlap(problem.params());
  variant.build(problem, *this);
}

bool Chain::visits_host() const { return std::ranges::any_of(steps_, &Step::on_host); }

View Chain::scratch(Dims shape, DType type) {
  return scratch_.emplace_back(arena_.place(View::dense(type, std::move(shape))));
}

View Chain::workspace(int64_t bytes) {
  return scratch_.emplace_back(arena_.place(View::dense(DType::f32, {ceil_div(bytes, 4)}), arena_.longest_reach()));
}

void Chain::add(Step step) {
  if (const KernelSpec* spec = find_kernel(step.kernel)) {
    check_step(*spec, step);
    if (!step.generated && spec->is_built_in && !spec->is_built_in(step)) step.generated = codegen::lower_step(step);
  }
  steps_.push_back(std::move(step));
}

View Chain::map_into(const View& dst, std::string kernel, const std::vector<View>& inputs, Params scalars) {
  Step step{std::move(kernel), {}, {{"dst", dst}}, std::move(scalars)};
  for (const View& input : inputs) step.inputs.push_back({step.inputs.empty() ? "a" : "b", input});
  add(std::move(step));
  return dst;
}

View Chain::map(std::string kernel, const std::vector<View>& inputs, Params scalars) {
  return map_into(scratch(inputs.at(0).shape), std::move(kernel), inputs, std::move(scalars));
}

View Chain::scale(const View& input, double factor, double bias) {
  return map("scale", {input}, {{"scale", factor}, {"bias", bias}});
}

Variant single_launch(std::string name, Role role, std::string kernel, std::vector<std::string> scalars) {
  return {std::move(name),
          [kernel = std::move(kernel), scalars = std::move(scalars)](const Problem& problem, Chain& chain) {
            chain.add(problem.call(kernel, scalars));
          },
          role};
}

Step without(Step step, std::initializer_list<std::string_view> names) {
  const auto is_named = [&](const Operand& operand) { return std::ranges::count(names, operand.name) > 0; };
  std::erase_if(step.inputs, is_named);
  std::erase_if(step.outputs, is_named);
  return step;
}

}  // namespace fusebench
