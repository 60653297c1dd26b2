#include "cases/ops/ssm_scan_gate.hpp"

namespace fusebench {
namespace {

/// Element-wise kernels take four axes, so snapshots and sequences share one. Only some layouts allow that.
void add_state_copy(const View& from, const View& to, Chain& chain) {
  if (to.is_dense()) {
    chain.map_into(to.reshaped({to.elements()}), "copy", {from.reshaped({to.elements()})});
    return;
  }
  for (int64_t snapshot = 0; snapshot < to.shape[0]; ++snapshot) {
    chain.map_into(to.select(0, snapshot), "copy", {from.select(0, snapshot)});
  }
}

void add_unfused(const Problem& problem, Chain& chain) {
  const Step call = problem.call("ssm_scan_gate");
  Step scan = without(problem.call("ssm_scan"), {"dt_bias", "D", "z"});
  scan["dt"] = chain.map("add", {chain.map("copy", {call["dt"]}), call["dt_bias"]});
  scan["y"] = chain.scratch(call["y"].shape);
  scan["state_out"] = chain.scratch(call["state_out"].shape);
  chain.add(scan);
  add_state_copy(scan["state_out"], call["state_out"], chain);
  const View skipped = chain.map("mul", {call["x"], call["D"].broadcast(1, 1)});
  const View ungated = chain.map("add", {scan["y"], skipped});
  chain.map_into(call["y"], "silu_gate", {chain.map("copy", {call["z"]}), ungated});
}

}  // namespace

Signature SsmScanGate::signature(const Params& params) const {
  Signature tensors = SsmScan::signature(params);
  const int64_t heads = params.integer("n_head");
  tensors.inputs.push_back({"dt_bias", {heads}});
  tensors.inputs.push_back({"D", {heads}});
  tensors.inputs.push_back({"z", tensors.outputs[0].shape, 1});

  // The input projection: z, then x, B and C before their convolution, then dt.
  const SharedRow& convolved = tensors.model_rows[0];
  const int64_t dt_column = convolved.members[1].column + convolved.width;
  tensors.model_rows.push_back({dt_column + heads, {{"z", 0}, {"dt", dt_column}}});
  return tensors;
}

std::vector<Variant> SsmScanGate::variants() const {
  const Variant unfused{"unfused", add_unfused};
  return {single_launch("fused", "ssm_scan_gate"), unfused, host_fallback(unfused)};
}

void SsmScanGate::generate(const Params& params, Random random, Tensors& inputs) const {
  SsmScan::generate(params, random, inputs);
  fill_bell(inputs["z"], random.fork("z"), 2);
  fill_bell(inputs["D"], random.fork("D"), 0.3, 1);

  // The bias carries most of the level, as in a trained layer; the sum keeps the scan's range.
  HostTensor& bias = inputs["dt_bias"];
  HostTensor& dt = inputs["dt"];
  fill_uniform(bias, random.fork("dt_bias"), -6, -3);
  fill(dt, [&](int64_t index) { return dt.value(index) - bias.value(index % bias.elements()); });
}

}  // namespace fusebench
