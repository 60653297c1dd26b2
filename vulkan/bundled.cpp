#include "cases/ops/map_step.hpp"
#include "vulkan/backend.hpp"
#include "vulkan/kernels/kernels.hpp"

namespace fusebench::vulkan {

const Planners& bundled_planners() {
  static const Planners planners = [] {
    Planners all = {{"hc_post", plan_hc_post},
                    {"hc_post_gate", plan_hc_post},
                    {"hc_post_gate_simple", plan_hc_post_gate_simple},
                    {"hc_post_gate_norm", plan_hc_post_gate_norm},
                    {"ssm_scan", plan_ssm_scan},
                    {"ssm_scan_simple", plan_ssm_scan_simple},
                    {"ssm_scan_gate", plan_ssm_scan},
                    {"top_k_mask", plan_top_k_mask},
                    {"top_k_mask_simple", plan_top_k_mask_simple},
                    {"top_k_select_mask", plan_top_k_select_mask},
                    {"top_k", plan_top_k},
                    {"get_rows", plan_get_rows},
                    {"set_rows", plan_set_rows},
                    {"cumsum", plan_cumsum},
                    {"rms_norm", plan_rms_norm},
                    {"empty", plan_empty},
                    {"evict", plan_evict},
                    {"floor_move", plan_floor_move},
                    {"floor_multiply", plan_floor_multiply}};
    for (const auto& [name, op] : map_kernels()) all[name] = plan_map;
    return all;
  }();
  return planners;
}

}  // namespace fusebench::vulkan
