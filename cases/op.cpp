#include "cases/op.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cases/layout.hpp"
#include "cases/ops/hc_post_gate_norm.hpp"
#include "cases/ops/ssm_scan_gate.hpp"
#include "cases/ops/top_k_select_mask.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

int64_t bytes_of(const std::vector<TensorSpec>& specs) {
  int64_t bytes = 0;
  for (const TensorSpec& spec : specs) bytes += written_part(View::dense(spec.type, spec.shape), spec).bytes();
  return bytes;
}

template <class ConcreteOp>
const Op* instance() {
  static const ConcreteOp op;
  return &op;
}

}  // namespace

const std::vector<const Op*>& all_ops() {
  static const std::vector<const Op*> ops = {
      instance<HcPostGate>(),     instance<SsmScan>(),     instance<TopKMask>(),
      instance<HcPostGateNorm>(), instance<SsmScanGate>(), instance<TopKSelectMask>(),
  };
  return ops;
}

const Op& find_op(std::string_view name) {
  std::vector<std::string> names;
  for (const Op* op : all_ops()) names.push_back(op->name());
  return **std::ranges::find(all_ops(), match_name("op", name, names), &Op::name);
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
  for (const Params& size : edge_sizes()) {
    for (const TensorSpec& spec : signature(Case(*this, "", size).params()).all()) names.insert(spec.name);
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
