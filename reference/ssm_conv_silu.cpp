#include "core/parallel.hpp"
#include "reference/primitive.hpp"
#include "reference/whole_op.hpp"

namespace fusebench {
namespace {

using namespace rounding;

/// An input's elements, with what a chain or a short type may have done to them.
class Input {
 public:
  Input(const WholeOpCall& call, const char* name)
      : values_(call.inputs.contains(name) ? call.inputs.at(name).as<float>() : std::span<const float>()),
        errors_(call.errors.contains(name) ? call.errors.at(name).as<float>() : std::span<const float>()),
        type_(call.numerics.precision) {}

  /// An absent input is zero.
  Bounded operator[](int64_t index) const {
    if (values_.empty()) return {0, 0};
    return {values_[index], (errors_.empty() ? 0 : errors_[index]) + (type_ ? type_.error(values_[index]) : 0)};
  }

 private:
  std::span<const float> values_, errors_;
  ShortType type_;
};

Bounded activated(Bounded sum, const ShortType& type) {
  const Bounded gate = sigmoid({sum.value, 0});
  const double value = sum.value * gate.value;
  const double error =
      kSteepestSilu * sum.error + std::abs(sum.value) * gate.error + kDivision * std::abs(value) + kFlush;
  return settled({value, error + (type ? kSteepestSilu * type.error(sum.value) + 2 * type.error(value) : 0)});
}

Expectations reference_ssm_conv_silu(const WholeOpCall& call) {
  const Dims& shape = call.inputs.at("x").shape;
  const int64_t seqs = shape[0], tokens = shape[1], channels = shape[2], taps = call.inputs.at("weight").shape[1];
  const int64_t snapshots = std::min(call.scalars.integer("snapshots"), tokens);
  const Input state(call, "state"), x(call, "x"), weight(call, "weight"), bias(call, "bias");
  const std::span<const int32_t> ids = call.inputs.at("ids").as<int32_t>();
  const ShortType type(call.numerics.precision);

  Expectations expected;
  Expected& y = expected["y"] = Expected(shape, {"sequence", "token", "channel"});
  Expected& state_out = expected["state_out"] =
      Expected(Dims{snapshots, seqs, channels, taps - 1}, {"snapshot", "sequence", "channel", "tap"});
  parallel_for(seqs * tokens, 4 * channels * taps, [&](int64_t row) {
    const int64_t seq = row / tokens, token = row % tokens, age = tokens - 1 - token;
    for (int64_t channel = 0; channel < channels; ++channel) {
      Bounded sum = bias[channel];
      double magnitude = std::abs(sum.value);
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t back = taps - 1 - tap;
        const Bounded value = back <= token ? x[(row - back) * channels + channel]
                                            : state[(ids[seq] * channels + channel) * (taps - 1) + token + tap];
        const Bounded factor = weight[channel * taps + tap];
        sum.value += value.value * factor.value;
        sum.error += (value.error + kFlush) * (std::abs(factor.value) + factor.error) +
                     std::abs(value.value) * (factor.error + kFlush) + 2 * kFlush;
        magnitude += std::abs(value.value * factor.value);
        if (age < snapshots && tap > 0)
          set_element(state_out, ((age * seqs + seq) * channels + channel) * (taps - 1) + tap - 1, value);
      }
      sum.error += static_cast<double>(taps + 1) * kU * magnitude;
      set_element(y, row * channels + channel,
                  magnitude < std::numeric_limits<float>::max() ? activated(sum, type) : kUnknown);
    }
  });
  return expected;
}

const Registration<WholeOpRule> kRules = {{"ssm_conv_silu", reference_ssm_conv_silu}};

}  // namespace
}  // namespace fusebench
