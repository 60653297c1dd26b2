#pragma once

#include "cases/ops/top_k_mask.hpp"

namespace fusebench {

/// top_k_mask whose picks are the k largest scores of each row, with ties going to the lowest index.
class TopKSelectMask : public TopKMask {
 public:
  std::string name() const override { return "top_k_select_mask"; }
  void complete(Params& params) const override;
  Signature signature(const Params& params) const override;
  std::vector<Variant> variants() const override;
  Baselines baselines(const Params& /*params*/, const DeviceInfo& /*device*/) const override {
    return {Role::upstream, Role::upstream};
  }
  Params infer(Tensors& inputs, const Params& /*stated*/) const override { return infer_sizes(inputs, "score"); }
  std::vector<std::string> required_scalars() const override { return {"k"}; }
};

}  // namespace fusebench
