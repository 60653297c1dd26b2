#include "cases/op.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cases/case.hpp"
#include "cases/chain_file/chain_op.hpp"
#include "cases/layout.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

int64_t bytes_of(const std::vector<TensorSpec>& specs) {
  int64_t bytes = 0;
  for (const TensorSpec& spec : specs) bytes += written_part(View::dense(spec.type, spec.shape), spec).bytes();
  return bytes;
}

std::map<std::string, OpPointer, std::less<>>& ops_by_name() {
  static auto ops = [] {
    auto bundled = registry<OpPointer>();
    for (const auto& [path, file] : registry<EmbeddedFile>()) {
      if (!path.starts_with("cases/ops/")) continue;
      const OpPointer op = read_chain_op(TomlFile(path, file.text));
      bundled[op->name()] = op;
    }
    return bundled;
  }();
  return ops;
}

std::set<std::string> user_ops;

}  // namespace

std::vector<const Op*> all_ops() {
  std::vector<const Op*> ops;
  for (const auto& [name, op] : ops_by_name()) ops.push_back(op.get());
  std::ranges::stable_sort(ops, std::greater(), &Op::has_hand_written_kernel);
  return ops;
}

void add_user_op(OpPointer op) {
  for (const Op* other : all_ops()) {
    if (lower_case(other->name()) != lower_case(op->name())) continue;
    if (is_user_op(*other)) throw UsageError(fmt::format("another file has the op '{}' too; rename one", op->name()));
    if (other->has_hand_written_kernel())
      throw UsageError(fmt::format("'{}' is one of the hand-written ops; give yours another name", op->name()));
    ops_by_name().erase(other->name());
  }
  const std::string name = op->name();
  user_ops.insert(name);
  ops_by_name()[name] = std::move(op);
}

bool is_user_op(const Op& op) { return user_ops.contains(op.name()); }

const Op& find_op(std::string_view name) {
  std::vector<std::string> names;
  for (const auto& [known, op] : ops_by_name()) names.push_back(known);
  return *ops_by_name().at(match_name("op", name, names));
}

std::vector<TensorSpec> Signature::all() const {
  std::vector<TensorSpec> specs = inputs;
  specs.insert(specs.end(), outputs.begin(), outputs.end());
  return specs;
}

Work Op::work(const Params& params) const {
  const Signature tensors = signature(params);
  return {bytes_of(tensors.inputs), bytes_of(tensors.outputs)};
}

std::vector<Parameter> Op::all_parameters() const {
  std::vector<Parameter> all = parameters();
  all.push_back(layout_parameter());
  all.push_back({"only", Parameter::Kind::tensor});
  return all;
}

std::set<std::string> Op::tensor_names() const {
  std::set<std::string> names;
  std::vector<Params> sizes = edge_sizes();
  for (const Parameter& parameter : parameters()) {
    if (parameter.kind == Parameter::Kind::flag) sizes.push_back(sizes.front().with({{parameter.name, 1}}));
  }
  for (const Params& size : sizes) {
    try {
      for (const TensorSpec& spec : signature(Case(*this, "", size).params()).all()) names.insert(spec.name);
    } catch (const UsageError&) {
      continue;  // that flag does not go with these sizes
    }
  }
  return names;
}

Dims shape_of(const Tensors& tensors, const std::string& name, std::string_view form) {
  const auto found = tensors.find(name);
  if (found == tensors.end()) throw UsageError(fmt::format("the tensor '{}' is missing; add it as [{}]", name, form));
  Dims shape = found->second.shape;
  const size_t rank = std::ranges::count(form, ',') + 1;
  while (shape.size() > rank && shape.front() == 1) shape.erase(shape.begin());
  if (shape.size() > rank) {
    throw UsageError(fmt::format("the tensor '{}' is {}, but must be [{}]", name, format_dims(shape), form));
  }
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

}  // namespace fusebench
