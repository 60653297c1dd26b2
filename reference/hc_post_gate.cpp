#include "core/parallel.hpp"
#include "reference/arrays.hpp"
#include "reference/rounding.hpp"

namespace fusebench {

using Eigen::ArrayXd;
using namespace rounding;

Expectations reference_hc_post_gate(const Params& params, const Tensors& inputs) {
  const HostTensor& residual = inputs.at("residual");
  const HostTensor* comb = inputs.contains("comb") ? &inputs.at("comb") : nullptr;
  const int64_t streams = residual.shape[1];
  const double scale_in = params.real("scale_in");
  const double scale_out = params.real("scale_out");
  const double terms = comb ? static_cast<double>(streams + 1) : 2;

  Expectations expected;
  Expected& out = expected["out"] = Expected(residual.shape);
  parallel_for(residual.shape[0] * streams, residual.shape[2], [&](int64_t row) {
    const int64_t token = row / streams;
    const ArrayXd x = row_of(inputs.at("x"), token).cast<double>();
    const Bounded gate = sigmoid(rounded(scale_in * inputs.at("gate").value(row)));
    const double weight = scale_out * gate.value;
    const double weight_error = std::abs(scale_out) * gate.error + kU * std::abs(weight) + kFlush;

    ArrayXd sum = x * weight;
    ArrayXd magnitude = sum.abs();
    double flushes = 2 * terms + std::abs(weight);
    const auto add_stream = [&](int64_t source, double share) {
      const auto term = row_of(residual, token * streams + source).cast<double>() * share;
      sum += term;
      magnitude += term.abs();
      flushes += std::abs(share);
    };
    if (!comb) add_stream(row % streams, 1);
    for (int64_t source = 0; comb && source < streams; ++source) {
      add_stream(source, comb->value((token * streams + source) * streams + row % streams));
    }
    value_row(out, row) = sum;
    bound_row(out, row) = (x.abs() * weight_error + terms * kU * magnitude + flushes * kFlush).cast<float>();
  });
  return expected;
}

Expectations reference_hc_post_gate_norm(const Params& params, const Tensors& inputs) {
  Expectations expected = reference_hc_post_gate(params, inputs);
  Expected& out = expected["out"];
  Expected& normed = expected["normed"] = Expected(out.shape);
  const auto width = static_cast<double>(out.shape[2]);
  const double longest_sum = std::min(width, width / 32 + 32);

  parallel_for(out.shape[0] * out.shape[1], out.shape[2], [&](int64_t row) {
    const auto value = value_row(out, row);
    const ArrayXd error = bound_row(out, row).cast<double>();
    const ArrayXd gamma = row_of(inputs.at("gamma"), row % out.shape[1]).cast<double>();

    const double variance = value.square().mean() + params.real("eps");
    const double variance_error =
        ((2 * value.abs() + error) * error).mean() + variance * ((longest_sum + 2) * kU + kDivision) + 3 * kFlush;
    const double scale = 1 / std::sqrt(variance);
    const double relative = variance_error / (2 * variance) + kInverseRoot + 2 * kU;

    value_row(normed, row) = gamma * value * scale;
    bound_row(normed, row) =
        (gamma.abs() * scale * (error + value.abs() * relative) + (1 + gamma.abs() + scale) * kFlush).cast<float>();
  });
  return expected;
}

}  // namespace fusebench
