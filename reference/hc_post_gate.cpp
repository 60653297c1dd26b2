#include "core/parallel.hpp"
#include "reference/rounding.hpp"
#include "reference/whole_op.hpp"

namespace fusebench {

using Eigen::ArrayXd;
using namespace rounding;

namespace {

ArrayXd errors_of(const ShortType& type, const ArrayXd& values) {
  return values.unaryExpr([&](double value) { return type.error(value); });
}

/// Of `values` times a factor, where both were converted to the short type.
ArrayXd conversion_error(const ShortType& type, const ArrayXd& values, Bounded factor) {
  return errors_of(type, values) * (std::abs(factor.value) + factor.error) + values.abs() * factor.error;
}

Expectations reference_hc_post_gate(const WholeOpCall& call) {
  const Tensors& inputs = call.inputs;
  const ShortType type(call.numerics.precision);
  const HostTensor& residual = inputs.at("residual");
  const HostTensor* comb = inputs.contains("comb") ? &inputs.at("comb") : nullptr;
  const int64_t streams = residual.shape[1];
  const bool is_gated = call.scalars.has("scale_in");  // or else `gate` holds the weights
  const double scale_in = call.scalars.real("scale_in", 1);
  const double scale_out = call.scalars.real("scale_out", 1);
  const double terms = comb ? static_cast<double>(streams + 1) : 2;

  Expectations expected;
  Expected& out = expected["out"] = Expected(residual.shape, {"token", "stream", "column"});
  parallel_for(residual.shape[0] * streams, residual.shape[2], [&](int64_t row) {
    const int64_t token = row / streams;
    const ArrayXd x = row_of(inputs.at("x"), token).cast<double>();
    const double scaled = scale_in * inputs.at("gate").value(row);
    const double given_error = std::abs(scale_in) * call.error("gate", row);
    Bounded gate = is_gated ? sigmoid(rounded(scaled)) : Bounded{scaled, 0};
    gate.error += is_gated ? given_error / 4 : given_error;
    const double weight = scale_out * gate.value;
    const double weight_error = std::abs(scale_out) * gate.error + kU * std::abs(weight) + kFlush;

    ArrayXd sum = x * weight;
    ArrayXd magnitude = sum.abs();
    double flushes = 2 * terms + std::abs(weight);
    ArrayXd converted;
    if (type) {
      const double gate_error = type.sigmoid_error(scaled, 2) + type.error(gate.value);
      converted = conversion_error(type, x, {weight, std::abs(scale_out) * gate_error + type.error(weight)});
    }
    ArrayXd inherited;
    if (!call.is_exact()) inherited = call.error_row("x", token) * (std::abs(weight) + weight_error);
    const auto add_stream = [&](int64_t source, double share, double share_error) {
      const auto stream = row_of(residual, token * streams + source).cast<double>();
      if (!call.is_exact())
        inherited += call.error_row("residual", token * streams + source) * (std::abs(share) + share_error) +
                     stream.abs() * share_error;
      sum += stream * share;
      magnitude += (stream * share).abs();
      flushes += std::abs(share);
      if (type) converted += conversion_error(type, stream, {share, comb ? type.error(share) : 0});
    };
    if (!comb) add_stream(row % streams, 1, 0);
    for (int64_t source = 0; comb && source < streams; ++source) {
      const int64_t index = (token * streams + source) * streams + row % streams;
      add_stream(source, comb->value(index), call.error("comb", index));
    }
    value_row(out, row) = sum;
    bound_row(out, row) = (x.abs() * weight_error + terms * kU * magnitude + flushes * kFlush).cast<float>();
    if (!call.is_exact()) bound_row(out, row) += inherited.cast<float>();
    if (!type) return;
    // The products and the sums may be in the short type too, rounded to nearest, and the last of them truncated.
    converted += (terms - 1) * (type.unit * magnitude + 2 * type.underflow) + errors_of(type, magnitude);
    bound_row(out, row) += converted.cast<float>();
  });
  return expected;
}

Expectations reference_hc_post_gate_norm(const WholeOpCall& call) {
  const Tensors& inputs = call.inputs;
  const ShortType type(call.numerics.precision);
  Expectations expected = reference_hc_post_gate(call);
  Expected& out = expected["out"];
  Expected& normed = expected["normed"] = Expected(out.shape, out.axes);
  const auto width = static_cast<double>(out.shape[2]);

  parallel_for(out.shape[0] * out.shape[1], out.shape[2], [&](int64_t row) {
    const auto value = value_row(out, row);
    const ArrayXd error = bound_row(out, row).cast<double>();
    const ArrayXd gamma = row_of(inputs.at("gamma"), row % out.shape[1]).cast<double>();

    const double variance = value.square().mean() + call.scalars.real("eps");
    const double variance_error = ((2 * value.abs() + error) * error).mean() +
                                  variance * ((longest_sum(width) + 2) * kU + kDivision) + 3 * kFlush;
    const double scale = 1 / std::sqrt(variance);
    const double relative = variance_error / (2 * variance) + kInverseRoot + 2 * kU;

    value_row(normed, row) = gamma * value * scale;
    bound_row(normed, row) =
        (gamma.abs() * scale * (error + value.abs() * relative) + (1 + gamma.abs() + scale) * kFlush).cast<float>();
    if (!call.is_exact())
      bound_row(normed, row) +=
          (call.error_row("gamma", row % out.shape[1]) * (value.abs() + error) * scale).cast<float>();
    if (!type) return;
    // The squares are summed in f32. The scaled value, gamma and their product may be converted.
    const double past_first_order = 1 / std::sqrt(std::max(1 - variance_error / variance, 0.0)) - 1 - relative;
    const ArrayXd scaled = value.abs() * scale;
    const ArrayXd scaled_error =
        scaled * std::max(past_first_order, 0.0) + error * scale * relative + errors_of(type, scaled);
    bound_row(normed, row) +=
        (gamma.abs() * scaled_error + errors_of(type, gamma) * scaled + errors_of(type, gamma * scaled)).cast<float>();
  });
  return expected;
}

const Registration<WholeOpRule> kRules = {{"hc_post_gate", reference_hc_post_gate},
                                          {"hc_post_gate_norm", reference_hc_post_gate_norm}};

}  // namespace
}  // namespace fusebench
