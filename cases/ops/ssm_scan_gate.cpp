#include "cases/ops/ssm_scan_gate.hpp"

#include "core/errors.hpp"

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

/// The one fusion that upstream has around its scan: the state's copy goes into it.
bool upstream_folds_copy(const Params& params, const std::string& backend) {
  const int64_t states = params.integer("d_state");
  return backend == "cuda" && params.integer("n_seqs") == 1 && (states == 96 || states == 128 || states == 256);
}

void add_nodes(const Problem& problem, Chain& chain, bool folds_copy) {
  const Step call = problem.call("ssm_scan_gate");
  Step scan = without(problem.call("ssm_scan"), {"dt_bias", "D", "z"});
  scan["dt"] = chain.map("add", {chain.map("copy", {call["dt"]}), call["dt_bias"]});
  scan["y"] = chain.scratch(call["y"].shape);
  if (!folds_copy) scan["state_out"] = chain.scratch(call["state_out"].shape);
  chain.add(scan);
  if (!folds_copy) add_state_copy(scan["state_out"], call["state_out"], chain);
  const View skipped = chain.map("mul", {call["x"], call["D"].broadcast(1, 1)});
  const View ungated = chain.map("add", {scan["y"], skipped});
  chain.map_into(call["y"], "silu_gate", {chain.map("copy", {call["z"]}), ungated});
}

void add_unfused(const Problem& problem, Chain& chain) { add_nodes(problem, chain, false); }

void add_upstream(const Problem& problem, Chain& chain) {
  if (!upstream_folds_copy(problem.params(), chain.backend())) throw OutsideDomain("here upstream runs `unfused`");
  add_nodes(problem, chain, true);
}

const Registration<OpPointer> kOp = {{"ssm_scan_gate", std::make_shared<SsmScanGate>()}};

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
  const Variant unfused{"unfused", add_unfused, Role::unfused};
  return {single_launch("fused", Role::fused, "ssm_scan_gate"),
          unfused,
          host_fallback(unfused),
          {"upstream", add_upstream, Role::upstream}};
}

Baselines SsmScanGate::baselines(const Params& params, const DeviceInfo& device) const {
  return {Role::unfused, upstream_folds_copy(params, device.backend) ? Role::upstream : Role::unfused};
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
