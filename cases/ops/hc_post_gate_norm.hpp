#pragma once

#include "cases/ops/hc_post_gate.hpp"

namespace fusebench {

/// hc_post_gate, and the weighted RMS norm of each stream that follows it.
class HcPostGateNorm : public HcPostGate {
 public:
  std::string name() const override { return "hc_post_gate_norm"; }
  std::vector<Parameter> parameters() const override;
  void complete(Params& params) const override;
  Signature signature(const Params& params) const override;
  std::vector<Variant> variants() const override;
  Baselines baselines(const Params& /*params*/, const DeviceInfo& /*device*/) const override {
    return {"upstream", "upstream"};
  }
  void generate(const Params& params, Random random, Tensors& inputs) const override;
};

}  // namespace fusebench
