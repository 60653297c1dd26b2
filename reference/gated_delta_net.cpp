// Feeds each head its tokens, as they are or from a block's raw projections. delta_head.cpp has the recurrence.
#include "core/parallel.hpp"
#include "reference/delta_head.hpp"
#include "reference/whole_op.hpp"

namespace fusebench {
namespace {

using Eigen::ArrayXd;
using namespace rounding;

ArrayXd row_at(const WholeOpCall& call, const char* name, int64_t row) {
  return row_of(call.inputs.at(name), row).cast<double>();
}

DeltaVector vector_at(const WholeOpCall& call, const char* name, int64_t row) {
  DeltaVector x{row_at(call, name, row), call.error_row(name, row).matrix().norm()};
  if (!call.inputs.contains("A")) return x;
  const double squares = x.value.squaredNorm(), sum = squares + call.scalars.real("eps"), length = std::sqrt(sum);
  const double sum_error =
      dot_error(static_cast<double>(x.value.size())) * squares + static_cast<double>(x.value.size()) * kFlush;
  return {x.value / length, 2 * x.error / length + 2 * kU * std::sqrt(squares / sum),
          sum_error / (2 * sum) + kInverseRoot + 2 * kDivision, length};
}

void set_block_gates(DeltaToken& token, const WholeOpCall& call, int64_t row, int64_t head) {
  const auto given = [&](const char* name, int64_t index) {
    return Bounded{call.inputs.at(name).value(index), call.error(name, index)};
  };
  const Bounded alpha = given("alpha", row), bias = given("dt_bias", head), rate = given("A", head),
                b = given("b", row);
  const double biased = alpha.value + bias.value, inherited = alpha.error + bias.error;
  Bounded step = softplus(rounded(biased), call.numerics.softplus);
  step.error += inherited / (1 + std::exp(-biased - inherited));
  token.g = ArrayXd::Constant(1, rate.value * step.value);
  token.g_error = ArrayXd::Constant(
      1, std::abs(rate.value) * (step.error + kU * step.value) + rate.error * (step.value + step.error) + kFlush);
  token.g_spread = std::hypot(2.0, std::hypot(alpha.value, biased) / std::max(biased, 1.0));
  token.beta = sigmoid({b.value, 0});
  token.beta.error += b.error / 4;
  token.beta_spread = std::hypot(1.0, b.value * (1 - token.beta.value));
}

DeltaToken token_at(const WholeOpCall& call, int64_t position, int64_t head) {
  const int64_t heads = call.inputs.at("v").shape[2], key_heads = call.inputs.at("k").shape[2];
  const int64_t key_head = call.scalars.text("head_order") == "grouped" ? head / (heads / key_heads) : head % key_heads;
  const int64_t row = position * heads + head;
  DeltaToken token;
  token.q = vector_at(call, "q", position * key_heads + key_head);
  token.k = vector_at(call, "k", position * key_heads + key_head);
  token.v = row_at(call, "v", row), token.v_error = call.error_row("v", row);
  if (call.inputs.contains("A")) {
    set_block_gates(token, call, row, head);
  } else {
    token.g = row_at(call, "g", row), token.g_error = call.error_row("g", row);
    token.beta = {call.inputs.at("beta").value(row), call.error("beta", row)};
  }
  // Where a step may be lost altogether, the state at worst does not decay.
  token.g_error = (token.g <= 0).select(token.g_error.min(-token.g), token.g_error);
  return token;
}

DeltaHead first_state(const WholeOpCall& call, int64_t seq, int64_t head) {
  const HostTensor& state = call.inputs.at("state");
  const int64_t slot = call.inputs.contains("ids") ? call.inputs.at("ids").as<int32_t>()[seq] : seq;
  const int64_t size = state.shape[3], first_row = (slot * state.shape[1] + head) * size;
  ArrayXd errors(size);
  for (int64_t j = 0; j < size; ++j) errors[j] = call.error_row("state", first_row + j).matrix().norm();
  return {Eigen::MatrixXf::Map(row_of(state, first_row).data(), size, size).cast<double>(), errors,
          ShortType(call.numerics.precision)};
}

Expectations reference_delta_net(const WholeOpCall& call) {
  const Dims& shape = call.inputs.at("v").shape;
  const int64_t seqs = shape[0], tokens = shape[1], heads = shape[2], size = shape[3];
  const int64_t snapshots = std::min(call.scalars.integer("snapshots"), tokens);

  Expectations expected;
  Expected& out = expected["out"] = Expected(shape, {"sequence", "token", "head", "channel"});
  Expected& state_out = expected["state_out"] =
      Expected(Dims{snapshots, seqs, heads, size, size}, {"snapshot", "sequence", "head", "channel", "key element"});
  out.has_softplus = state_out.has_softplus = call.inputs.contains("A");
  parallel_for(seqs * heads, 4 * tokens * size * size, [&](int64_t task) {
    const int64_t seq = task / heads, head = task % heads;
    const auto out_row = [&](int64_t token) { return (seq * tokens + token) * heads + head; };
    const auto snapshot = [&](auto& elements, int64_t age) {
      return &elements[(age * seqs * heads + task) * size * size];
    };
    DeltaHead net = first_state(call, seq, head);
    for (int64_t index = 0; index < tokens && !net.has_overflowed(); ++index) {
      const DeltaToken token = token_at(call, seq * tokens + index, head);
      net.advance(token);
      const auto [values, bounds] = net.read_out(token.q);
      value_row(out, out_row(index)) = values, bound_row(out, out_row(index)) = bounds.cast<float>();
      if (const int64_t age = tokens - 1 - index; age < snapshots) {
        Eigen::MatrixXd::Map(snapshot(state_out.value, age), size, size) = net.state();
        Eigen::ArrayXXf::Map(snapshot(state_out.bound, age), size, size) = net.state_bound().cast<float>();
      }
    }
    if (!net.has_overflowed()) return;
    for (int64_t index = 0; index < tokens; ++index)
      value_row(out, out_row(index)) = 0, bound_row(out, out_row(index)) = INFINITY;
    for (int64_t age = 0; age < snapshots; ++age) {
      std::fill_n(snapshot(state_out.value, age), size * size, 0);
      std::fill_n(snapshot(state_out.bound, age), size * size, INFINITY);
    }
  });
  return expected;
}

const Registration<WholeOpRule> kRules = {{"gated_delta_net", reference_delta_net},
                                          {"delta_net_block", reference_delta_net}};

}  // namespace
}  // namespace fusebench
