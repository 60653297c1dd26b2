#include "cases/file_case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "core/kernel_spec.hpp"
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

void require_present(const TensorFile& file, const std::string& name, const TensorSpec& spec) {
  if (file.stored_types.contains(name)) return;
  throw UsageError(
      fmt::format("the tensor '{}' is missing; add it as {} {}", name, name_of(spec.type), format_dims(spec.shape)));
}

/// Takes the tensor out of the file, with the spec's shape.
HostTensor take(TensorFile& file, const std::string& name, const TensorSpec& spec) {
  const auto stored = file.stored_types.find(name);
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

/// An op sees no tensor that could not be read, and would call it missing, or put a default in its place.
void require_readable(const TensorFile& file, const Op& op) {
  for (const std::string& name : op.tensor_names()) {
    if (file.tensors.contains(name) || !file.stored_types.contains(name)) continue;
    throw UsageError(
        fmt::format("the tensor '{}' is empty or of the unusable type {}; save it as floats, or indices as integers",
                    name, file.stored_types.at(name)));
  }
}

void add_default_inputs(TensorFile& file, const Op& op, std::vector<std::string>& notes) {
  for (const std::string& assumed : op.add_default_inputs(file.tensors)) notes.push_back("note: " + assumed);
  for (const auto& [name, tensor] : file.tensors) file.stored_types.try_emplace(name, name_of(tensor.type));
}

/// `expected.y` may also be saved as `y`, `Y`, `expected_y` or the like.
std::string output_meant_by(const std::string& name) {
  const std::string lower = lower_case(name);
  return lower.starts_with("expected") ? lower.substr(std::min(kExpectedPrefix.size(), lower.size())) : lower;
}

/// Answers in a short type from inputs in the same one were, as a rule, worked out in it too.
Numerics numerics_of_answers(const TensorFile& file, const std::vector<TensorSpec>& inputs,
                             std::vector<std::string>& notes) {
  try {
    if (file.metadata.contains("precision")) return Numerics::parse(file.metadata.at("precision")).with(kUndeclared);
  } catch (const UsageError& unknown) {
    // Other programs have their own use for this key.
    notes.push_back(fmt::format("warning: the metadata's precision is ignored: {}", unknown.what()));
  }
  const std::string& type = file.stored_types.at(inputs.front().name);
  const auto is_answer_of_type = [&](const auto& entry) {
    return entry.second == type && std::ranges::count(inputs, entry.first, &TensorSpec::name) == 0;
  };
  const bool is_short = (type == "BF16" || type == "F16") && inputs.front().type == DType::f32;
  if (!is_short || std::ranges::none_of(file.stored_types, is_answer_of_type)) return kUndeclared;
  const Numerics numerics = Numerics::parse(type).with(kUndeclared);
  notes.push_back(
      fmt::format("note: inputs and answers are {}, so the answers may be of the class `{}`; the metadata's "
                  "`precision` can say otherwise",
                  lower_case(type), name_of(numerics.precision)));
  return numerics;
}

void take_answers(TensorFile& file, const std::vector<TensorSpec>& outputs, GivenTensors& given,
                  std::vector<std::string>& notes) {
  for (const TensorSpec& spec : outputs) {
    std::string name = kExpectedPrefix + spec.name;
    for (const auto& [other, type] : file.stored_types) {
      if (file.stored_types.contains(name) || output_meant_by(other) != lower_case(spec.name)) continue;
      notes.push_back(fmt::format("note: '{}' is taken as {}", other, std::exchange(name, other)));
    }
    if (!file.stored_types.contains(name)) continue;
    HostTensor values = take(file, name, spec);
    given.expected[spec.name] = {std::move(values), roundoff_of(file.stored_types.extract(name).mapped())};
  }
}

std::optional<std::string> foreign_feature(const Op& op, const std::string& name) {
  for (const ForeignFeature& feature : op.foreign_features()) {
    if (std::ranges::count(feature.names, lower_case(name)) > 0)
      return fmt::format("{} has no {}", op.name(), feature.what);
  }
  return std::nullopt;
}

void report_unused_tensors(const TensorFile& file, const Op& op, const std::vector<TensorSpec>& outputs,
                           GivenTensors& given, std::vector<std::string>& notes) {
  std::vector<std::string> answers;
  answers.reserve(outputs.size());
  for (const TensorSpec& spec : outputs) answers.push_back(kExpectedPrefix + spec.name);
  for (const auto& [name, type] : file.stored_types) {
    if (const auto feature = foreign_feature(op, name))
      throw UsageError(fmt::format("the tensor '{}' would change the answer, but {}", name, *feature));
    if (lower_case(name).starts_with("expected")) {
      const std::string complaint =
          fmt::format("the tensor '{}' is NOT CHECKED: name it {}", name, fmt::join(answers, " or "));
      if (given.expected.empty()) throw UsageError(complaint);
      notes.push_back("warning: " + complaint);
      continue;
    }
    const auto takes_it = [&, &wanted = name](const Op* other) {
      return other->name().starts_with(op.name()) && other->tensor_names().contains(wanted);
    };
    const std::vector<const Op*> ops = all_ops();
    const auto deeper = std::ranges::find_if(ops, takes_it);
    notes.push_back(fmt::format("warning: the tensor '{}' is ignored: {} has no use for it{}", name, op.name(),
                                deeper == ops.end() ? "" : ", but " + (*deeper)->name() + " has"));
    given.ignored.push_back(name);
  }
}

void report_unused_metadata(const TensorFile& file, const Op& op, GivenTensors& given,
                            std::vector<std::string>& notes) {
  const std::set<std::string> harmless = {"op", "source", "format", "precision", "fault"};
  const std::vector<Parameter> parameters = op.all_parameters();
  for (const auto& [key, value] : file.metadata) {
    if (harmless.contains(key) || std::ranges::count(parameters, key, &Parameter::name) > 0) continue;
    notes.push_back(fmt::format("warning: the metadata's {} is ignored: {}", key,
                                foreign_feature(op, key).value_or(op.name() + " has no such parameter")));
    given.ignored.push_back(key);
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
      // Other programs have their own use for keys such as `layout`. Only a kernel's own scalars change the maths.
      const KernelSpec* kernel = find_kernel(op.name());
      if (parameter.kind != Parameter::Kind::choice ||
          (kernel && std::ranges::count(kernel->scalars, parameter.name, &ScalarSpec::name) > 0))
        throw;
      notes.push_back(fmt::format("warning: the metadata's {} '{}' is ignored", parameter.name, found->second));
    }
  }
  stated = stated.with(settings);
  for (const std::string& name : op.required_scalars()) {
    if (!stated.has(name))
      throw UsageError(fmt::format("{} needs the parameter {}; give it with --set {}=VALUE", op.name(), name, name));
  }
  const Params inferred = op.infer(file.tensors, stated);
  for (const auto& [name, value] : inferred) {
    if (!stated.has(name) || stated.at(name) == value) continue;
    throw UsageError(fmt::format("{} is given as {}, but the tensors make it {}; leave it out", name, stated.text(name),
                                 to_string(value)));
  }
  return stated.with(inferred);
}

}  // namespace

Case case_from_file(TensorFile file, const Op& op, const std::string& model, const Params& settings,
                    std::vector<std::string>& notes, std::optional<Numerics> declared) {
  require_readable(file, op);
  add_default_inputs(file, op, notes);
  Case result(op, model, resolve_params(file, op, settings, notes));
  const Signature signature = op.signature(result.params());
  auto given = std::make_shared<GivenTensors>();
  for (const TensorSpec& spec : signature.inputs) require_present(file, spec.name, spec);
  given->numerics = declared ? declared->with(kUndeclared) : numerics_of_answers(file, signature.inputs, notes);

  for (const TensorSpec& spec : signature.inputs) {
    given->inputs[spec.name] = converted(take(file, spec.name, spec), spec.type);
    const std::string stored = lower_case(file.stored_types.extract(spec.name).mapped());
    if (stored != name_of(spec.type)) {
      notes.push_back(fmt::format("note: '{}' was converted from {} to {}", spec.name, stored, name_of(spec.type)));
    }
  }
  take_answers(file, signature.outputs, *given, notes);
  report_unused_tensors(file, op, signature.outputs, *given, notes);
  report_unused_metadata(file, op, *given, notes);
  op.validate(result.params(), given->inputs);
  result.given = std::move(given);
  return result;
}

bool is_op_tensor(const std::string& name) {
  static const std::set<std::string> known = [] {
    std::set<std::string> names;
    for (const Op* op : all_ops()) {
      for (const std::string& own : op->tensor_names()) names.insert(lower_case(own));
    }
    return names;
  }();
  return known.contains(output_meant_by(name));
}

TensorFile file_from_problem(const Problem& problem) {
  TensorFile file{.metadata = {{"op", problem.source().op().name()}, {"source", problem.source().name()}},
                  .tensors = problem.inputs(),
                  .stored_types = {}};
  for (const auto& [name, value] : problem.params()) file.metadata[name] = to_string(value);
  if (const auto& given = problem.source().given) {
    if (given->numerics != kUndeclared) file.metadata["precision"] = given->numerics.words();
    for (const auto& [name, answer] : given->expected) {
      // bf16 is not written, and as f32 such values would be held to too tight a bound.
      if (answer.roundoff < roundoff_of("BF16")) file.tensors[kExpectedPrefix + name] = answer.values;
    }
  }
  return file;
}

}  // namespace fusebench
