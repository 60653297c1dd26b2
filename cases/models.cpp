#include "cases/models.hpp"

#include <algorithm>
#include <stdexcept>

namespace fusebench {

OpUse scan_use(int64_t d_state, int64_t head_dim, int64_t n_head, int64_t n_group, int64_t calls) {
  return {"ssm_scan",
          {{"d_state", d_state}, {"head_dim", head_dim}, {"n_head", n_head}, {"n_group", n_group}, {"layout", "model"}},
          calls};
}

OpUse gate_use(int64_t n_embd, int64_t hc, int64_t calls) {
  return {"hc_post_gate", {{"n_embd", n_embd}, {"hc", hc}, {"layout", "model"}}, calls};
}

OpUse gate_with_comb_use(int64_t n_embd, int64_t hc, int64_t calls) {
  return {"hc_post_gate", {{"n_embd", n_embd}, {"hc", hc}, {"comb", 1}, {"scale_in", 1.0}}, calls};
}

OpUse cell_mask_use(int64_t k, int64_t calls) { return {"top_k_mask", {{"k", k}, {"mask", "causal"}}, calls}; }

OpUse block_mask_use(int64_t block, int64_t k, const char* mask, int64_t calls) {
  return {"top_k_mask", {{"block", block}, {"k", k}, {"n_extra", block - 1}, {"score", 1}, {"mask", mask}}, calls};
}

const std::vector<Model>& known_models() {
  static const std::vector<Model> models = {
      {"qwen4exp", {gate_use(2560, 4, 96), block_mask_use(4, 512, "zero", 12)}, true},
      {"zamba2-7b", {scan_use(64, 64, 112, 2, 81)}, true},
      {"zamba2-2.7b", {scan_use(64, 64, 80, 1, 54)}, true},
      {"zamba2-1.2b", {scan_use(128, 64, 64, 1, 38)}, true},
      {"mamba2-2.7b", {scan_use(128, 64, 80, 1, 64)}},
      {"nemotron-3-puzzle", {scan_use(96, 64, 128, 8, 0)}},
      {"falcon-h1-7b", {scan_use(256, 128, 24, 1, 44)}},
      {"deepseek-v4-flash", {gate_with_comb_use(4096, 4, 86), cell_mask_use(512, 0)}},
      {"deepseek-v4-pro", {gate_with_comb_use(7168, 4, 122), cell_mask_use(1024, 30)}},
      {"deepseek-v3.2", {cell_mask_use(2048, 61)}},
      {"glm5-next", {block_mask_use(4, 512, "causal", 11)}},
      {"minimax-m3", {{"top_k_mask", {{"n_head", 4}, {"block", 128}, {"k", 16}, {"mask", "causal"}}, 0}}},
  };
  return models;
}

const DeeperFusion& deeper_fusion_of(const std::string& op) {
  static const std::vector<DeeperFusion> fusions = {
      {"hc_post_gate", "hc_post_gate_norm", "unfused", "upstream"},
      {"ssm_scan", "ssm_scan_gate", "unfused", "unfused"},  // upstream fuses nothing around its scan
      {"top_k_mask", "top_k_select_mask", "primitives", "unfused"},
  };
  const auto found = std::ranges::find(fusions, op, &DeeperFusion::op);
  if (found == fusions.end()) throw std::logic_error(op + " has no deeper fusion");
  return *found;
}

}  // namespace fusebench
