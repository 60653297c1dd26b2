#include "cases/ops/hc_post_gate_norm.hpp"

#include "core/errors.hpp"

namespace fusebench {
namespace {

Step gated_post(const Problem& problem) {
  return without(problem.call("hc_post_gate", {"scale_in", "scale_out"}), {"gamma", "normed"});
}

void add_upstream(const Problem& problem, Chain& chain) {
  const Step call = problem.call("hc_post_gate_norm", {"eps"});
  chain.add(gated_post(problem));
  chain.add({"rms_norm", {{"src", call["out"]}, {"weight", call["gamma"]}}, {{"dst", call["normed"]}}, call.scalars});
}

}  // namespace

std::vector<Parameter> HcPostGateNorm::parameters() const {
  std::vector<Parameter> all = HcPostGate::parameters();
  all.push_back({"eps", Parameter::Kind::real, 1e-6});
  return all;
}

void HcPostGateNorm::complete(Params& params) const {
  HcPostGate::complete(params);
  if (params.real("eps") < 0) throw UsageError("eps must not be negative");
}

Signature HcPostGateNorm::signature(const Params& params) const {
  Signature tensors = HcPostGate::signature(params);
  tensors.inputs.push_back({"gamma", {params.integer("hc"), params.integer("n_embd")}});
  tensors.outputs.push_back({"normed", tensors.outputs[0].shape, 0});
  return tensors;
}

std::vector<Variant> HcPostGateNorm::variants() const {
  const auto unfused = [](const Problem& problem, Chain& chain) {
    const Step call = problem.call("hc_post_gate_norm", {"eps"});
    add_unfused_post(gated_post(problem), chain);
    const View unweighted = chain.scratch(call["out"].shape);
    chain.add({"rms_norm", {{"src", call["out"]}}, {{"dst", unweighted}}, call.scalars});
    chain.map_into(call["normed"], "mul", {unweighted, call["gamma"]});
  };
  return {single_launch("fused", "hc_post_gate_norm", {"scale_in", "scale_out", "eps"}),
          {"unfused", unfused},
          {"upstream", add_upstream}};
}

void HcPostGateNorm::generate(const Params& params, Random random, Tensors& inputs) const {
  HcPostGate::generate(params, random, inputs);
  fill_bell(inputs["gamma"], random.fork("gamma"), 0.2, 1);
}

}  // namespace fusebench
