#include "cases/case.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

void require_within_limits(const std::vector<TensorSpec>& specs) {
  for (const TensorSpec& spec : specs) {
    double elements = 1;
    for (const int64_t size : spec.shape) elements *= static_cast<double>(size);
    if (elements <= kMaxElements) continue;
    throw UsageError(fmt::format(
        "'{}' would be {} and need {} of memory, but a tensor may have at most {} elements; use smaller sizes",
        spec.name, format_dims(spec.shape), format_bytes(elements * size_of(spec.type)), kMaxElements));
  }
}

void require_divisible(const std::vector<Parameter>& parameters, const Params& params) {
  for (const Parameter& divisor : parameters) {
    if (divisor.divides.empty() || params.integer(divisor.divides) % params.integer(divisor.name) == 0) continue;
    throw UsageError(fmt::format("{0} {1} is not divisible by {2} {3}; choose an {2} that divides it", divisor.divides,
                                 params.text(divisor.divides), divisor.name, params.text(divisor.name)));
  }
}

std::vector<std::string> names_of(const std::vector<TensorSpec>& specs) {
  std::vector<std::string> names(specs.size());
  std::ranges::transform(specs, names.begin(), &TensorSpec::name);
  return names;
}

}  // namespace

Case::Case(const Op& op, std::string model, Params settings)
    : op_(&op), model_(std::move(model)), settings_(std::move(settings)) {
  resolve();
}

std::string Case::name() const { return name_with({}); }

std::string Case::name_with(const Params& overrides) const {
  return fmt::format("{}/{}/{}", op_->name(), model_, params_.with(overrides).to_string());
}

Case Case::with(const Params& overrides) const {
  Case result = *this;
  result.settings_ = settings_.with(overrides);
  result.resolve();
  return result;
}

void Case::resolve() {
  params_ = settings_;
  try {
    for (const Parameter& parameter : op_->all_parameters()) {
      if (params_.has(parameter.name)) {
        params_.set(parameter.name, parameter.parse(params_.text(parameter.name)));
      } else if (parameter.fallback) {
        params_.set(parameter.name, *parameter.fallback);
      }
    }
    require_divisible(op_->parameters(), params_);
    op_->complete(params_);
    const std::vector<TensorSpec> tensors = op_->signature(params_).all();
    require_within_limits(tensors);
    if (params_.has("only") && std::ranges::count(tensors, params_.text("only"), &TensorSpec::name) == 0)
      params_.set("only", match_name("tensor", params_.text("only"), names_of(tensors)));
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}/{}: {}", op_->name(), model_, error.what()));
  }
}

}  // namespace fusebench
