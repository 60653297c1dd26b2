// The recurrence carries three arrays: the state, the same sum on absolute values, and the error so far. So each
// term's allowance grows with its age and with |Δ·A|, and fades as the term itself does.
#include "core/parallel.hpp"
#include "reference/scan_conversions.hpp"
#include "reference/whole_op.hpp"

namespace fusebench {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXXd;
using namespace rounding;

/// A multiplication by the decay, and an addition that tensor cores may truncate.
constexpr double kPerToken = 3 * kU;
/// Two multiplications, one split product, and the sum into which it first goes.
constexpr double kOnEntry = 4 * kU + kSplitProduct;

/// One head of one sequence. Arrays are [d_state, head_dim].
class HeadScan {
 public:
  HeadScan(const HostTensor& state, int64_t head_row, ArrayXd rate, ShortType type)
      : rate_(std::move(rate)),
        value_(Eigen::Map<const Eigen::ArrayXXf>(row_of(state, head_row * state.shape[2]).data(), state.shape[3],
                                                 state.shape[2])
                   .cast<double>()),
        magnitude_(value_.abs()),
        error_(ArrayXXd::Constant(value_.rows(), value_.cols(), kFlush)) {
    if (type) conversions_.emplace(type, rate_.replicate(value_.rows() / rate_.size(), 1), value_);
  }

  void advance(Bounded step, double step_spread, const ArrayXd& b, const ArrayXd& x) {
    const ArrayXd& a = rate_;
    const ArrayXd exponent = step.value * a;
    const ArrayXd exponent_error = a.abs() * step.error + kU * exponent.abs();
    // Eigen's exp stops short of 0, so the scalar one is used.
    const ArrayXd own_decay = exponent.unaryExpr([](double v) { return std::exp(v); });
    // Where a step is lost altogether and the rate is huge, first order says nothing: the state may not decay at all.
    const ArrayXd spared = exponent.binaryExpr(
        exponent_error, [](double v, double error) { return error > 1 ? std::exp(std::min(v + error, 0.0)) : 0; });
    const ArrayXd own_error =
        own_decay * (exponent.unaryExpr(&exp_error) + exponent_error.min(1.0) + kPerToken) + spared + 2 * kFlush;
    const int64_t repeats = b.size() / a.size();
    const ArrayXd decay = own_decay.replicate(repeats, 1);
    const ArrayXd decay_error = own_error.replicate(repeats, 1);
    const ArrayXd error_decay = (own_decay + spared).replicate(repeats, 1);

    if (conversions_) conversions_->advance({step.value, step_spread, decay, b, x}, value_);

    const ArrayXd entering = b * step.value;
    const ArrayXd flushed = 2 * kFlush * (1 + b.abs()) * (1 + step.value);
    const ArrayXd entering_error = b.abs() * (step.error + step.value * kOnEntry) + flushed;
    for (Eigen::Index p = 0; p < x.size(); ++p) {
      error_.col(p) =
          error_decay * error_.col(p) + decay_error * magnitude_.col(p) + entering_error * std::abs(x[p]) + flushed;
      magnitude_.col(p) = decay * magnitude_.col(p) + (entering * x[p]).abs();
      value_.col(p) = decay * value_.col(p) + entering * x[p];
    }
  }

  /// For inputs that were themselves worked out. These follow the constructor, advance() and write_y().
  void inherit_state_error(int64_t channel, const ArrayXd& error) { error_.col(channel) += error; }
  void inherit_term_error(double step, const ArrayXd& rate_error, const ArrayXd& b, const ArrayXd& b_error,
                          const ArrayXd& x, const ArrayXd& x_error) {
    const ArrayXd growth = (step * rate_error).expm1().replicate(b.size() / rate_error.size(), 1);
    for (Eigen::Index p = 0; p < x.size(); ++p)
      error_.col(p) += growth * (magnitude_.col(p) + error_.col(p)) +
                       step * (b_error * (std::abs(x[p]) + x_error[p]) + b.abs() * x_error[p]);
  }
  void inherit_y_error(const ArrayXd& c_error, Expected& y, int64_t row) const {
    bound_row(y, row) += ((magnitude_ + error_).colwise() * c_error).colwise().sum().transpose().cast<float>();
  }

  void write_y(const ArrayXd& c, Expected& y, int64_t row) {
    const auto states = static_cast<double>(c.size());
    const ArrayXd c_size = c.abs();
    const ArrayXd term_error = c_size * dot_error(states) + 2 * kFlush;
    for (Eigen::Index p = 0; p < value_.cols(); ++p) {
      value_row(y, row)[p] = (c * value_.col(p)).sum();
      bound_row(y, row)[p] =
          static_cast<float>((c_size * error_.col(p) + term_error * magnitude_.col(p)).sum() + 2 * states * kFlush);
    }
    if (conversions_) bound_row(y, row) += conversions_->y_bound(c, value_).cast<float>();
  }

  void write_state(Expected& state_out, int64_t head_row) const {
    const ArrayXXd widened = conversions_ ? ArrayXXd(error_ + conversions_->state_bound(value_)) : ArrayXXd();
    for (Eigen::Index p = 0; p < value_.cols(); ++p) {
      value_row(state_out, head_row * value_.cols() + p) = value_.col(p);
      bound_row(state_out, head_row * value_.cols() + p) = (conversions_ ? widened : error_).col(p).cast<float>();
    }
  }

  bool has_overflowed() const { return conversions_ && conversions_->has_overflowed(); }

 private:
  ArrayXd rate_;
  ArrayXXd value_;
  ArrayXXd magnitude_;
  ArrayXXd error_;
  std::optional<ScanConversions> conversions_;
};

/// How far the step moves, in unit roundoffs, if dt, its sum with the bias, and the step itself are converted.
double step_spread(double dt, std::optional<double> biased, double step) {
  const double slope = 1 / (1 + std::exp(-biased.value_or(dt)));
  return std::hypot(slope * dt, slope * biased.value_or(0), step);
}

Expectations reference_ssm_scan(const WholeOpCall& call) {
  const Tensors& inputs = call.inputs;
  const HostTensor& x = inputs.at("x");
  const int64_t seqs = x.shape[0];
  const int64_t tokens = x.shape[1];
  const int64_t heads = x.shape[2];
  const int64_t groups = inputs.at("B").shape[2];
  const int64_t states = inputs.at("B").shape[3];
  const int64_t snapshots = std::min(call.scalars.integer("snapshots"), tokens);
  const HostTensor* bias = inputs.contains("dt_bias") ? &inputs.at("dt_bias") : nullptr;

  Expectations expected;
  const int64_t channels = x.shape[3];
  Expected& y = expected["y"] = Expected(x.shape, {"sequence", "token", "head", "channel"});
  Expected& state_out = expected["state_out"] =
      Expected(Dims{snapshots, seqs, heads, channels, states}, {"snapshot", "sequence", "head", "channel", "state"});
  y.has_softplus = state_out.has_softplus = true;
  parallel_for(seqs * heads, tokens * channels * states, [&](int64_t task) {
    const int64_t seq = task / heads;
    const int64_t head = task % heads;
    const auto row = [&](const char* name, int64_t index) -> ArrayXd {
      return row_of(inputs.at(name), index).cast<double>();
    };
    const int64_t first_row = (inputs.contains("ids") ? inputs.at("ids").as<int32_t>()[seq] : seq) * heads + head;
    HeadScan scan(inputs.at("state"), first_row, row("A", head), ShortType(call.numerics.precision));
    for (int64_t channel = 0; !call.is_exact() && channel < channels; ++channel)
      scan.inherit_state_error(channel, call.error_row("state", first_row * channels + channel));
    for (int64_t token = 0; token < tokens; ++token) {
      const int64_t head_row = (seq * tokens + token) * heads + head;
      const int64_t group_row = (seq * tokens + token) * groups + head / (heads / groups);
      const double dt = inputs.at("dt").value(head_row);
      const std::optional<double> biased = bias ? std::optional(dt + bias->value(head)) : std::nullopt;
      Bounded step = softplus(biased ? rounded(*biased) : Bounded{dt, 0}, call.numerics.softplus);
      if (const double given = call.is_exact() ? 0 : call.error("dt", head_row) + call.error("dt_bias", head);
          given != 0)
        step.error += given / (1 + std::exp(-biased.value_or(dt) - given));
      scan.advance(step, step_spread(dt, biased, step.value), row("B", group_row), row("x", head_row));
      if (!call.is_exact()) {
        scan.inherit_term_error(step.value + step.error, call.error_row("A", head), row("B", group_row),
                                call.error_row("B", group_row), row("x", head_row), call.error_row("x", head_row));
      }
      scan.write_y(row("C", group_row), y, head_row);
      if (!call.is_exact()) scan.inherit_y_error(call.error_row("C", group_row), y, head_row);
      if (const int64_t age = tokens - 1 - token; age < snapshots)
        scan.write_state(state_out, age * seqs * heads + task);
    }
    if (!scan.has_overflowed()) return;
    for (int64_t token = 0; token < tokens; ++token) bound_row(y, (seq * tokens + token) * heads + head) = INFINITY;
    for (int64_t age = 0; age < snapshots; ++age) {
      std::fill_n(bound_row(state_out, (age * seqs * heads + task) * channels).data(), channels * states, INFINITY);
    }
  });
  return expected;
}

Expectations reference_ssm_scan_gate(const WholeOpCall& call) {
  const Tensors& inputs = call.inputs;
  const ShortType type(call.numerics.precision);
  Expectations expected = reference_ssm_scan(call);
  Expected& y = expected["y"];
  const std::span<const float> x = inputs.at("x").as<float>();
  const std::span<const float> z = inputs.at("z").as<float>();
  const std::span<const float> d = inputs.at("D").as<float>();
  parallel_for(std::ssize(x), 8, [&](int64_t index) {
    const double weight = d[index / y.shape[3] % y.shape[2]];
    const double skip = weight * x[index];
    const double sum = y.value[index] + skip;
    double sum_error = y.bound[index] + kU * (std::abs(skip) + std::abs(sum)) + 2 * kFlush;
    const Bounded gate = sigmoid({z[index], 0});
    const double silu = z[index] * gate.value;
    double silu_error = std::abs(z[index]) * gate.error + kDivision * std::abs(silu) + kFlush;
    double product_error = kU * std::abs(silu * sum) + kFlush;
    if (!call.is_exact()) {
      const double x_error = call.error("x", index);
      sum_error += std::abs(weight) * x_error +
                   call.error("D", index / y.shape[3] % y.shape[2]) * (std::abs(x[index]) + x_error);
      silu_error += kSteepestSilu * call.error("z", index);
    }
    if (type) {
      // x, z and the result are converted; the steps between may round to nearest in that type.
      sum_error +=
          std::abs(weight) * type.error(x[index]) + type.unit * (std::abs(skip) + std::abs(sum)) + 2 * type.underflow;
      silu_error += gate.value * type.error(z[index]) + std::abs(z[index]) * type.sigmoid_error(z[index], 1) +
                    type.unit * std::abs(silu) + type.underflow;
      product_error += type.error(silu * sum);
    }
    y.value[index] = silu * sum;
    y.bound[index] =
        static_cast<float>(std::abs(silu) * sum_error + silu_error * (std::abs(sum) + sum_error) + product_error);
  });
  return expected;
}

const Registration<WholeOpRule> kRules = {{"ssm_scan", reference_ssm_scan}, {"ssm_scan_gate", reference_ssm_scan_gate}};

}  // namespace
}  // namespace fusebench
