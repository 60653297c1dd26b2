#include "cases/ops/hc_post_gate.hpp"

#include "core/errors.hpp"

namespace fusebench {
namespace {

using Kind = Parameter::Kind;

/// qwen4exp projects the gate together with 320 other columns.
constexpr int64_t kColumnsBeforeGate = 320;

const std::vector<std::string> kScalars = {"scale_in", "scale_out"};

View add_gate_weights(const Step& call, Chain& chain) {
  const View scaled = chain.scale(call["gate"], call.scalars.real("scale_in"));
  return chain.scale(chain.map("sigmoid", {scaled}), call.scalars.real("scale_out"));
}

void add_primitives(const Problem& problem, Chain& chain) {
  const Step call = problem.call("hc_post_gate", kScalars);
  if (call.has("comb")) throw OutsideDomain("the chain of primitives has no comb");
  const View weights = add_gate_weights(call, chain);
  const View repeated = chain.map_into(chain.scratch(call["out"].shape), "repeat", {call["x"].broadcast(1, 1)});
  const View gated = chain.map("mul", {repeated, weights.broadcast(2, 1)});
  chain.map_into(call["out"], "add", {gated, call["residual"]});
}

}  // namespace

std::vector<Parameter> HcPostGate::parameters() const {
  return {{"n_embd", Kind::size, 2560},
          {"hc", Kind::size, 4},
          {"n_tokens", Kind::size, 1},
          {"scale_in", Kind::real},
          {"scale_out", Kind::real, 2.0},
          {"comb", Kind::flag, 0},
          {"overlap", Kind::choice, {}, {"x", "residual", "gate"}}};
}

void HcPostGate::complete(Params& params) const {
  if (!params.has("scale_in")) params.set("scale_in", 1.0 / static_cast<double>(params.integer("hc")));
}

Signature HcPostGate::signature(const Params& params) const {
  const int64_t tokens = params.integer("n_tokens");
  const int64_t streams = params.integer("hc");
  const int64_t width = params.integer("n_embd");
  Signature tensors{
      .inputs = {{"x", {tokens, width}, 0}, {"residual", {tokens, streams, width}, 0}, {"gate", {tokens, streams}, 0}},
      .outputs = {{"out", {tokens, streams, width}, 0}},
      .model_rows = {{kColumnsBeforeGate + streams, {{"gate", kColumnsBeforeGate}}}}};
  if (params.integer("comb")) tensors.inputs.push_back({"comb", {tokens, streams, streams}, 0});
  return tensors;
}

void HcPostGate::add_unfused_post(Step call, Chain& chain) {
  call["gate"] = add_gate_weights(call, chain);
  chain.add({"hc_post", std::move(call.inputs), std::move(call.outputs)});
}

std::vector<Variant> HcPostGate::variants() const {
  const auto unfused = [](const Problem& problem, Chain& chain) {
    add_unfused_post(problem.call("hc_post_gate", kScalars), chain);
  };
  return {single_launch("fused", "hc_post_gate", kScalars),
          {"unfused", unfused},
          {"primitives", add_primitives},
          single_launch("simple", "hc_post_gate_simple", kScalars)};
}

std::vector<Params> HcPostGate::edge_sizes() const {
  const Params plain = {{"n_embd", 64}, {"n_tokens", 3}};
  return {plain, plain.with({{"comb", 1}})};
}

void HcPostGate::generate(const Params& params, Random random, Tensors& inputs) const {
  const auto streams = static_cast<double>(params.integer("hc"));
  fill_bell(inputs["x"], random.fork("x"));
  fill_bell(inputs["residual"], random.fork("residual"), 3);
  fill_bell(inputs["gate"], random.fork("gate"), 6);  // reaches both flanks of the sigmoid
  if (inputs.contains("comb")) fill_uniform(inputs["comb"], random.fork("comb"), 0, 2 / streams);
}

Params HcPostGate::infer(Tensors& inputs) const {
  const Dims shape = shape_of(inputs, "residual", "T,H,E");
  return {{"n_tokens", shape[0]}, {"hc", shape[1]}, {"n_embd", shape[2]}, {"comb", int64_t{inputs.contains("comb")}}};
}

}  // namespace fusebench
