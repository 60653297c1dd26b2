// The recurrence carries three arrays: the state, the same sum on absolute values, and the error so far. So each
// term's allowance grows with its age and with |Δ·A|, and fades as the term itself does.
#include "core/parallel.hpp"
#include "reference/arrays.hpp"
#include "reference/rounding.hpp"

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
  HeadScan(const HostTensor& state, int64_t head_row)
      : value_(Eigen::Map<const Eigen::ArrayXXf>(row_of(state, head_row * state.shape[2]).data(), state.shape[3],
                                                 state.shape[2])
                   .cast<double>()),
        magnitude_(value_.abs()),
        error_(ArrayXXd::Constant(value_.rows(), value_.cols(), kFlush)) {}

  void advance(Bounded step, const ArrayXd& a, const ArrayXd& b, const ArrayXd& x) {
    const ArrayXd exponent = step.value * a;
    const ArrayXd exponent_error = (a.abs() * step.error + kU * exponent.abs()).min(1.0);
    // Eigen's exp stops short of 0, so the scalar one is used.
    const ArrayXd own_decay = exponent.unaryExpr([](double v) { return std::exp(v); });
    const ArrayXd own_error = own_decay * (exponent.unaryExpr(&exp_error) + exponent_error + kPerToken) + 2 * kFlush;
    const int64_t repeats = b.size() / a.size();
    const ArrayXd decay = own_decay.replicate(repeats, 1);
    const ArrayXd decay_error = own_error.replicate(repeats, 1);

    const ArrayXd entering = b * step.value;
    const ArrayXd flushed = 2 * kFlush * (1 + b.abs()) * (1 + step.value);
    const ArrayXd entering_error = b.abs() * (step.error + step.value * kOnEntry) + flushed;
    for (Eigen::Index p = 0; p < x.size(); ++p) {
      error_.col(p) =
          decay * error_.col(p) + decay_error * magnitude_.col(p) + entering_error * std::abs(x[p]) + flushed;
      magnitude_.col(p) = decay * magnitude_.col(p) + (entering * x[p]).abs();
      value_.col(p) = decay * value_.col(p) + entering * x[p];
    }
  }

  void write_y(const ArrayXd& c, Expected& y, int64_t row) const {
    const auto states = static_cast<double>(c.size());
    const ArrayXd c_size = c.abs();
    const ArrayXd dot_error = c_size * ((states + 8) * kU + kSplitProduct) + 2 * kFlush;
    for (Eigen::Index p = 0; p < value_.cols(); ++p) {
      value_row(y, row)[p] = (c * value_.col(p)).sum();
      bound_row(y, row)[p] =
          static_cast<float>((c_size * error_.col(p) + dot_error * magnitude_.col(p)).sum() + 2 * states * kFlush);
    }
  }

  void write_state(Expected& state_out, int64_t head_row) const {
    for (Eigen::Index p = 0; p < value_.cols(); ++p) {
      value_row(state_out, head_row * value_.cols() + p) = value_.col(p);
      bound_row(state_out, head_row * value_.cols() + p) = error_.col(p).cast<float>();
    }
  }

 private:
  ArrayXXd value_;
  ArrayXXd magnitude_;
  ArrayXXd error_;
};

}  // namespace

Expectations reference_ssm_scan(const Params& params, const Tensors& inputs) {
  const HostTensor& x = inputs.at("x");
  const int64_t seqs = x.shape[0];
  const int64_t tokens = x.shape[1];
  const int64_t heads = x.shape[2];
  const int64_t groups = params.integer("n_group");
  const int64_t states = params.integer("d_state");
  const int64_t snapshots = std::min(params.integer("snapshots"), tokens);
  const HostTensor* bias = inputs.contains("dt_bias") ? &inputs.at("dt_bias") : nullptr;

  Expectations expected;
  Expected& y = expected["y"] = Expected(x.shape);
  Expected& state_out = expected["state_out"] = Expected(Dims{snapshots, seqs, heads, x.shape[3], states});
  parallel_for(seqs * heads, tokens * x.shape[3] * states, [&](int64_t task) {
    const int64_t seq = task / heads;
    const int64_t head = task % heads;
    const auto row = [&](const char* name, int64_t index) -> ArrayXd {
      return row_of(inputs.at(name), index).cast<double>();
    };
    HeadScan scan(inputs.at("state"), inputs.at("ids").as<int32_t>()[seq] * heads + head);
    const ArrayXd a = row("A", head);
    for (int64_t token = 0; token < tokens; ++token) {
      const int64_t head_row = (seq * tokens + token) * heads + head;
      const int64_t group_row = (seq * tokens + token) * groups + head / (heads / groups);
      const double dt = inputs.at("dt").value(head_row);
      scan.advance(softplus(bias ? rounded(dt + bias->value(head)) : Bounded{dt, 0}), a, row("B", group_row),
                   row("x", head_row));
      scan.write_y(row("C", group_row), y, head_row);
      if (const int64_t age = tokens - 1 - token; age < snapshots)
        scan.write_state(state_out, age * seqs * heads + task);
    }
  });
  return expected;
}

Expectations reference_ssm_scan_gate(const Params& params, const Tensors& inputs) {
  Expectations expected = reference_ssm_scan(params, inputs);
  Expected& y = expected["y"];
  const std::span<const float> x = inputs.at("x").as<float>();
  const std::span<const float> z = inputs.at("z").as<float>();
  const std::span<const float> d = inputs.at("D").as<float>();
  parallel_for(std::ssize(x), 8, [&](int64_t index) {
    const double skip = double{d[index / y.shape[3] % y.shape[2]]} * x[index];
    const double sum = y.value[index] + skip;
    const double sum_error = y.bound[index] + kU * (std::abs(skip) + std::abs(sum)) + 2 * kFlush;
    const Bounded gate = sigmoid({z[index], 0});
    const double silu = z[index] * gate.value;
    const double silu_error = std::abs(z[index]) * gate.error + kDivision * std::abs(silu) + kFlush;
    y.value[index] = silu * sum;
    y.bound[index] = static_cast<float>(std::abs(silu) * sum_error + silu_error * (std::abs(sum) + sum_error) +
                                        kU * std::abs(silu * sum) + kFlush);
  });
  return expected;
}

}  // namespace fusebench
