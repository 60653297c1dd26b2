#pragma once

#include "cases/ops/layer_op.hpp"

namespace fusebench {

class GatedDeltaNet : public LayerOp {
 public:
  std::string name() const override { return "gated_delta_net"; }
  std::vector<Parameter> parameters() const override;
  Signature signature(const Params& params) const override;
  std::vector<Variant> variants() const override;
  Work work(const Params& params) const override;
  Baselines baselines(const Params& params, const DeviceInfo& device) const override;
  std::vector<Params> edge_sizes() const override;
  void generate(const Params& params, Random random, Tensors& inputs) const override;
  Params infer(Tensors& inputs, const Params& stated) const override;
  std::vector<std::string> add_default_inputs(Tensors& inputs) const override;
  std::vector<ForeignFeature> foreign_features() const override;

 protected:
  /// Those that both forms of the op have.
  static std::vector<Parameter> shared_parameters();
  static Params infer_shared(const Tensors& inputs);
};

/// Scales each row to this 2-norm. A row of zeros stays.
void set_row_lengths(HostTensor& tensor, double length);

/// For a head whose memory is from one token to about a thousand: the size of its g.
double usual_decay_rate(Random random, int64_t head);

}  // namespace fusebench
