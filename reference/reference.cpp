#include "reference/reference.hpp"

namespace fusebench {

Expectations reference(std::string_view op, const Params& params, const Tensors& inputs, Numerics numerics) {
  static const std::map<std::string_view, Expectations (*)(const Params&, const Tensors&, Numerics)> references = {
      {"hc_post_gate", reference_hc_post_gate}, {"hc_post_gate_norm", reference_hc_post_gate_norm},
      {"ssm_scan", reference_ssm_scan},         {"ssm_scan_gate", reference_ssm_scan_gate},
      {"top_k_mask", reference_top_k_mask},     {"top_k_select_mask", reference_top_k_select_mask},
  };
  return references.at(op)(params, inputs, numerics);
}

}  // namespace fusebench
