#pragma once

#include "cases/chain.hpp"

namespace fusebench {

/// Adds a gated block output to each residual stream, optionally mixing the streams first.
class HcPostGate : public Op {
 public:
  std::string name() const override { return "hc_post_gate"; }
  std::vector<Parameter> parameters() const override;
  void complete(Params& params) const override;
  Signature signature(const Params& params) const override;
  std::vector<Variant> variants() const override;
  Baselines baselines(const Params& /*params*/, const DeviceInfo& /*device*/) const override {
    return {"unfused", "simple", "unfused"};
  }
  std::vector<Params> edge_sizes() const override;
  void generate(const Params& params, Random random, Tensors& inputs) const override;
  Params infer(Tensors& inputs) const override;

 protected:
  /// Four launches that equal `call`, a step of hc_post_gate.
  static void add_unfused_post(Step call, Chain& chain);
};

}  // namespace fusebench
