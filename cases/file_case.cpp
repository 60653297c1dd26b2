#include "cases/file_case.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

const std::string kExpectedPrefix = "expected.";

/// The relative rounding of storing a value in the file's type. Reading f64 rounds to f32.
double roundoff_of(const std::string& stored_type) {
  return stored_type == "BF16" ? 0x1p-8 : stored_type == "F16" ? 0x1p-11 : 0x1p-24;
}

bool same_but_for_leading_ones(const Dims& a, const Dims& b) {
  const auto significant = [](const Dims& shape) {
    return std::ranges::find_if(shape, [](int64_t n) { return n != 1; });
  };
  return std::equal(significant(a), a.end(), significant(b), b.end());
}

/// Takes the tensor out of the file, with the spec's shape.
HostTensor take(TensorFile& file, const std::string& name, const TensorSpec& spec) {
  const auto stored = file.stored_types.find(name);
  if (stored == file.stored_types.end()) {
    throw UsageError(
        fmt::format("the tensor '{}' is missing; add it as {} {}", name, name_of(spec.type), format_dims(spec.shape)));
  }
  auto node = file.tensors.extract(name);
  if (!node) {
    throw UsageError(fmt::format("the tensor '{}' is empty or of the unusable type {}; save it as {} {}", name,
                                 stored->second, name_of(spec.type), format_dims(spec.shape)));
  }
  HostTensor& tensor = node.mapped();
  if (!same_but_for_leading_ones(tensor.shape, spec.shape)) {
    throw UsageError(fmt::format("the tensor '{}' is {}, but the other tensors and parameters need {}", name,
                                 format_dims(tensor.shape), format_dims(spec.shape)));
  }
  if ((tensor.type == DType::i32) != (spec.type == DType::i32)) {
    throw UsageError(fmt::format("the tensor '{}' is {}; save it as {}", name, stored->second, name_of(spec.type)));
  }
  tensor.shape = spec.shape;
  return std::move(tensor);
}

HostTensor converted(HostTensor tensor, DType type) {
  if (tensor.type == type) return tensor;
  HostTensor result(type, tensor.shape);
  for (int64_t index = 0; index < tensor.elements(); ++index)
    store_value(type, result.element(index), tensor.value(index));
  return result;
}

/// An op sees no tensor that could not be read, and would call it missing.
Params infer_from_tensors(TensorFile& file, const Op& op) {
  try {
    return op.infer(file.tensors);
  } catch (const UsageError& error) {
    for (const auto& [name, type] : file.stored_types) {
      if (file.tensors.contains(name) ||
          std::string_view(error.what()).find("'" + name + "'") == std::string_view::npos)
        continue;
      throw UsageError(
          fmt::format("the tensor '{}' is empty or of the unusable type {}; save it as floats, or indices as integers",
                      name, type));
    }
    throw;
  }
}

Params resolve_params(TensorFile& file, const Op& op, const Params& settings, std::vector<std::string>& notes) {
  Params stated;
  for (const Parameter& parameter : op.all_parameters()) {
    const auto found = file.metadata.find(parameter.name);
    if (found == file.metadata.end()) continue;
    try {
      stated.set(parameter.name, parameter.parse(found->second));
    } catch (const UsageError&) {
      // Other programs have their own use for keys such as `layout`, and no choice changes the maths.
      if (parameter.kind != Parameter::Kind::choice) throw;
      notes.push_back(fmt::format("warning: the metadata's {} '{}' is ignored", parameter.name, found->second));
    }
  }
  stated = stated.with(settings);
  for (const std::string& name : op.required_scalars()) {
    if (!stated.has(name))
      throw UsageError(fmt::format("{} needs the parameter {}; give it with --set {}=VALUE", op.name(), name, name));
  }
  const Params inferred = infer_from_tensors(file, op);
  for (const auto& [name, value] : inferred) {
    if (!stated.has(name) || stated.at(name) == value) continue;
    throw UsageError(fmt::format("{} is given as {}, but the tensors make it {}; leave it out", name, stated.text(name),
                                 to_string(value)));
  }
  return stated.with(inferred);
}

}  // namespace

Case case_from_file(TensorFile file, const Op& op, const std::string& model, const Params& settings,
                    std::vector<std::string>& notes) {
  Case result(op, model, resolve_params(file, op, settings, notes));
  const Signature signature = op.signature(result.params());
  auto given = std::make_shared<GivenTensors>();

  for (const TensorSpec& spec : signature.inputs) {
    given->inputs[spec.name] = converted(take(file, spec.name, spec), spec.type);
    const std::string stored = lower_case(file.stored_types.extract(spec.name).mapped());
    if (stored != name_of(spec.type)) {
      notes.push_back(fmt::format("note: '{}' was converted from {} to {}", spec.name, stored, name_of(spec.type)));
    }
  }
  std::vector<std::string> answers;
  for (const TensorSpec& spec : signature.outputs) {
    const std::string& name = answers.emplace_back(kExpectedPrefix + spec.name);
    if (!file.stored_types.contains(name)) continue;
    HostTensor values = take(file, name, spec);
    given->expected[spec.name] = {std::move(values), roundoff_of(file.stored_types.extract(name).mapped())};
  }
  for (const auto& [name, type] : file.stored_types) {
    notes.push_back(
        name.starts_with("expected")
            ? fmt::format("warning: the tensor '{}' is NOT CHECKED: name it {}", name, fmt::join(answers, " or "))
            : fmt::format("warning: the tensor '{}' is ignored: {} has no use for it", name, op.name()));
  }
  op.validate(result.params(), given->inputs);
  result.given = std::move(given);
  return result;
}

TensorFile file_from_problem(const Problem& problem) {
  TensorFile file{.metadata = {{"op", problem.source().op().name()}, {"source", problem.source().name()}},
                  .tensors = problem.inputs(),
                  .stored_types = {}};
  for (const auto& [name, value] : problem.params()) file.metadata[name] = to_string(value);
  if (const auto& given = problem.source().given) {
    for (const auto& [name, answer] : given->expected) {
      // bf16 is not written, and as f32 such values would be held to too tight a bound.
      if (answer.roundoff < roundoff_of("BF16")) file.tensors[kExpectedPrefix + name] = answer.values;
    }
  }
  return file;
}

}  // namespace fusebench
