#pragma once

#include "cases/chain.hpp"

namespace fusebench {

/// Keeps the cells of a row's picks from an attention mask, and sets the rest to −∞.
class TopKMask : public Op {
 public:
  std::string name() const override { return "top_k_mask"; }
  std::vector<Parameter> parameters() const override;
  void complete(Params& params) const override;
  Signature signature(const Params& params) const override;
  std::vector<Variant> variants() const override;
  Work work(const Params& params) const override;
  Baselines baselines(const Params& /*params*/, const DeviceInfo& /*device*/) const override {
    return {Role::unfused, Role::upstream, Role::fused};
  }
  std::vector<Params> edge_sizes() const override;
  void generate(const Params& params, Random random, Tensors& inputs) const override;
  Params infer(Tensors& inputs, const Params& /*stated*/) const override;

 protected:
  /// All that infer() finds but k. `rows_from` names a tensor with a row for each row of the output.
  static Params infer_sizes(const Tensors& inputs, const std::string& rows_from);
};

/// Q: how many things a pick chooses among.
int64_t choices_of(const Params& params);

}  // namespace fusebench
