#include "cases/case.hpp"

#include <fmt/format.h>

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

}  // namespace

Case::Case(const Op& op, std::string model, Params settings)
    : op_(&op), model_(std::move(model)), settings_(std::move(settings)) {
  resolve();
}

std::string Case::name() const { return fmt::format("{}/{}/{}", op_->name(), model_, params_.to_string()); }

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
    op_->complete(params_);
    const Signature signature = op_->signature(params_);
    require_within_limits(signature.inputs);
    require_within_limits(signature.outputs);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}/{}: {}", op_->name(), model_, error.what()));
  }
}

}  // namespace fusebench
