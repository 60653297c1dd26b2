#pragma once

#include "cases/ops/ssm_scan.hpp"

namespace fusebench {

/// ssm_scan with the element-wise work around it in a Mamba-2 layer: the bias of dt, the skip D and the gate z.
class SsmScanGate : public SsmScan {
 public:
  std::string name() const override { return "ssm_scan_gate"; }
  Signature signature(const Params& params) const override;
  std::vector<Variant> variants() const override;
  Baselines baselines(const Params& params, const DeviceInfo& device) const override;
  void generate(const Params& params, Random random, Tensors& inputs) const override;
};

}  // namespace fusebench
