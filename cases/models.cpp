#include "cases/models.hpp"

#include <algorithm>
#include <stdexcept>

namespace fusebench {
namespace {

OpUse scan(int64_t d_state, int64_t head_dim, int64_t n_head, int64_t n_group, int64_t calls) {
  return {"ssm_scan",
          {{"d_state", d_state}, {"head_dim", head_dim}, {"n_head", n_head}, {"n_group", n_group}, {"layout", "model"}},
          calls};
}

OpUse gate_with_comb(int64_t n_embd, int64_t calls) {
  return {"hc_post_gate", {{"n_embd", n_embd}, {"hc", 4}, {"comb", 1}, {"scale_in", 1.0}}, calls};
}

OpUse cell_mask(int64_t k, int64_t calls) { return {"top_k_mask", {{"k", k}, {"mask", "causal"}}, calls}; }

OpUse block_mask(const char* mask, int64_t calls) {
  return {"top_k_mask", {{"block", 4}, {"k", 512}, {"n_extra", 3}, {"score", 1}, {"mask", mask}}, calls};
}

}  // namespace

const std::vector<Model>& known_models() {
  static const std::vector<Model> models = {
      {"qwen4exp",
       {{"hc_post_gate", {{"n_embd", 2560}, {"hc", 4}, {"layout", "model"}}, 96}, block_mask("zero", 12)},
       true},
      {"zamba2-7b", {scan(64, 64, 112, 2, 81)}, true},
      {"zamba2-2.7b", {scan(64, 64, 80, 1, 54)}, true},
      {"zamba2-1.2b", {scan(128, 64, 64, 1, 38)}, true},
      {"mamba2-2.7b", {scan(128, 64, 80, 1, 64)}},
      {"nemotron-3-puzzle", {scan(96, 64, 128, 8, 0)}},
      {"falcon-h1-7b", {scan(256, 128, 24, 1, 44)}},
      {"deepseek-v4-flash", {gate_with_comb(4096, 86), cell_mask(512, 0)}},
      {"deepseek-v4-pro", {gate_with_comb(7168, 122), cell_mask(1024, 30)}},
      {"deepseek-v3.2", {cell_mask(2048, 61)}},
      {"glm5-next", {block_mask("causal", 11)}},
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
