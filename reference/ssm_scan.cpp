// The recurrence carries three arrays: the state, the same sum on absolute values, and the error so far. So each
// term's allowance grows with its age and with |Δ·A|, and fades as the term itself does.
#include "core/parallel.hpp"
#include "reference/arrays.hpp"
#include "reference/scan_conversions.hpp"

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

  void write_y(const ArrayXd& c, Expected& y, int64_t row) {
    const auto states = static_cast<double>(c.size());
    const ArrayXd c_size = c.abs();
    const ArrayXd dot_error = c_size * ((states + 8) * kU + kSplitProduct) + 2 * kFlush;
    for (Eigen::Index p = 0; p < value_.cols(); ++p) {
      value_row(y, row)[p] = (c * value_.col(p)).sum();
      bound_row(y, row)[p] =
          static_cast<float>((c_size * error_.col(p) + dot_error * magnitude_.col(p)).sum() + 2 * states * kFlush);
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

}  // namespace

Expectations reference_ssm_scan(const Params& params, const Tensors& inputs, Numerics numerics) {
  const HostTensor& x = inputs.at("x");
  const int64_t seqs = x.shape[0];
  const int64_t tokens = x.shape[1];
  const int64_t heads = x.shape[2];
  const int64_t groups = params.integer("n_group");
  const int64_t states = params.integer("d_state");
  const int64_t snapshots = std::min(params.integer("snapshots"), tokens);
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
    HeadScan scan(inputs.at("state"), inputs.at("ids").as<int32_t>()[seq] * heads + head, row("A", head),
                  ShortType(numerics.precision));
    for (int64_t token = 0; token < tokens; ++token) {
      const int64_t head_row = (seq * tokens + token) * heads + head;
      const int64_t group_row = (seq * tokens + token) * groups + head / (heads / groups);
      const double dt = inputs.at("dt").value(head_row);
      const std::optional<double> biased = bias ? std::optional(dt + bias->value(head)) : std::nullopt;
      const Bounded step = softplus(biased ? rounded(*biased) : Bounded{dt, 0}, numerics.softplus);
      scan.advance(step, step_spread(dt, biased, step.value), row("B", group_row), row("x", head_row));
      scan.write_y(row("C", group_row), y, head_row);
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

Expectations reference_ssm_scan_gate(const Params& params, const Tensors& inputs, Numerics numerics) {
  const ShortType type(numerics.precision);
  Expectations expected = reference_ssm_scan(params, inputs, numerics);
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

}  // namespace fusebench
