#pragma once

#include "cases/chain.hpp"

namespace fusebench {

/// The selective state-space scan of Mamba-1 and Mamba-2.
class SsmScan : public Op {
 public:
  std::string name() const override { return "ssm_scan"; }
  std::vector<Parameter> parameters() const override;
  Signature signature(const Params& params) const override;
  std::vector<Variant> variants() const override;
  Work work(const Params& params) const override;
  Baselines baselines(const Params& params, const DeviceInfo& device) const override;
  std::vector<Params> edge_sizes() const override;
  void generate(const Params& params, Random random, Tensors& inputs) const override;
  Params infer(Tensors& inputs, const Params& /*stated*/) const override;
  std::vector<std::string> add_default_inputs(Tensors& inputs) const override;
  std::vector<ForeignFeature> foreign_features() const override;
  void validate(const Params& params, const Tensors& inputs) const override;

 protected:
  /// The variant whose `ssm_scan` steps run on the host, as they do where a backend refuses their shape.
  static Variant host_fallback(const Variant& on_device);
};

}  // namespace fusebench
