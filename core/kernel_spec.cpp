#include "core/kernel_spec.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr std::string_view kLeadingAxes = "...";

std::string_view name_of(Types types) {
  constexpr std::string_view kNames[] = {"f32", "f16", "f32 or f16", "i32", "any type"};
  return kNames[static_cast<int>(types)];
}

bool admits(Types types, DType type) {
  if (types == Types::f32) return type == DType::f32;
  if (types == Types::f16) return type == DType::f16;
  return types == Types::any || (types == Types::i32) == (type == DType::i32);
}

template <class Specs>
void require_known(std::string_view what, const std::string& name, const Specs& specs, const Step& step) {
  std::vector<std::string> names;
  names.reserve(specs.size());
  for (const auto& spec : specs) names.push_back(spec.name);
  if (std::ranges::count(names, name) == 0)
    throw UsageError(fmt::format("{} has no {} '{}'{}", step.kernel, what, name, did_you_mean(name, names)));
}

void check_scalar(const ScalarSpec& scalar, Step& step) {
  if (!step.scalars.has(scalar.name)) {
    if (!scalar.fallback) throw UsageError(fmt::format("{} needs {}", step.kernel, scalar.name));
    step.scalars.set(scalar.name, *scalar.fallback);
  }
  const Value& value = step.scalars.at(scalar.name);
  if (scalar.kind == ScalarSpec::Kind::word)
    return step.scalars.set(scalar.name, match_name(scalar.name, to_string(value), scalar.words));
  const bool is_whole = scalar.kind == ScalarSpec::Kind::whole;
  if (is_whole ? std::holds_alternative<int64_t>(value) : !std::holds_alternative<std::string>(value)) return;
  throw UsageError(fmt::format("{}'s {} must be a {}number, not {}", step.kernel, scalar.name, is_whole ? "whole " : "",
                               to_string(value)));
}

std::string describe(const std::vector<OperandSpec>& operands) {
  std::vector<std::string> parts;
  parts.reserve(operands.size());
  for (const OperandSpec& operand : operands) {
    parts.push_back(fmt::format("{0}{1}{0}{2}{3}", operand.is_optional ? "*" : "", operand.name,
                                operand.axes == "*" ? "" : " [" + operand.axes + "]",
                                operand.types == Types::f32 ? "" : fmt::format(" ({})", name_of(operand.types))));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

const KernelSpec* find_kernel(std::string_view name) {
  const auto found = registry<KernelSpec>().find(name);
  return found == registry<KernelSpec>().end() ? nullptr : &found->second;
}

Letters::Letters(const KernelSpec& spec, const Step& step) {
  for (const auto* operands : {&spec.inputs, &spec.outputs}) {
    for (const OperandSpec& operand : *operands) {
      for (const std::string& letter : split(operand.axes, ',')) {
        if (std::isdigit(letter.front())) set(letter, std::stoll(letter));
      }
    }
  }
  for (const Operand& input : step.inputs) require_known("input", input.name, spec.inputs, step);
  for (const Operand& output : step.outputs) require_known("output", output.name, spec.outputs, step);
  for (const OperandSpec& input : spec.inputs) bind(input, step);
  if (step.outputs.empty()) return;
  for (const OperandSpec& output : spec.outputs) bind(output, step);
}

void Letters::bind(const OperandSpec& operand, const Step& step) {
  const View* view = step.find(operand.name);
  if (!view && operand.is_optional) return;
  if (!view) throw UsageError(fmt::format("{} needs {}", step.kernel, operand.name));
  if (!admits(operand.types, view->type)) {
    throw UsageError(fmt::format("{}'s {} is {}, but must be {}", step.kernel, operand.name, name_of(view->type),
                                 name_of(operand.types)));
  }
  if (operand.axes == "*") return;

  const auto misfit = [&](const std::string& more) {
    return UsageError(fmt::format("{}'s {} has the shape {}, but must be [{}]{}", step.kernel, operand.name,
                                  format_dims(view->shape), operand.axes, more));
  };
  const std::vector<std::string> letters = split(operand.axes, ',');
  const int64_t leading = view->rank() - std::ssize(letters) + 1;
  if (letters.front() == kLeadingAxes ? leading < 0 : leading != 1) throw misfit("");
  auto axis = view->shape.begin();
  for (const std::string& letter : letters) {
    const Dims sizes(axis, axis + (letter == kLeadingAxes ? leading : 1));
    axis += std::ssize(sizes);
    const Dims& known = sizes_.emplace(letter, sizes).first->second;
    if (known != sizes)
      throw misfit(std::isdigit(letter.front()) ? "" : fmt::format(", where {} is {}", letter, fmt::join(known, ", ")));
  }
}

Dims Letters::shape_of(std::string_view axes) const {
  Dims shape;
  for (const std::string& letter : split(axes, ',')) std::ranges::copy(sizes_.at(letter), std::back_inserter(shape));
  return shape;
}

void check_step(const KernelSpec& spec, Step& step) {
  const Letters letters(spec, step);
  if (step.outputs.empty() && !spec.outputs.empty())
    throw UsageError(fmt::format("{} needs {}", step.kernel, spec.outputs.front().name));
  for (const auto& [name, value] : step.scalars) require_known("scalar", name, spec.scalars, step);
  for (const ScalarSpec& scalar : spec.scalars) check_scalar(scalar, step);
  if (spec.check) spec.check(step);
}

std::string describe_kernels() {
  std::string table = "| kernel | inputs | outputs | scalars | does |\n|---|---|---|---|---|\n";
  for (const auto& [name, spec] : registry<KernelSpec>()) {
    std::vector<std::string> scalars;
    for (const ScalarSpec& scalar : spec.scalars)
      scalars.push_back(scalar.fallback ? scalar.name + " = " + to_string(*scalar.fallback) : scalar.name);
    table += fmt::format("| `{}` | {} | {} | {} | {} |\n", name, describe(spec.inputs), describe(spec.outputs),
                         fmt::join(scalars, ", "), spec.does);
  }
  return table;
}

}  // namespace fusebench
