// The host side of each kernel. docs/kernels.md lists their operands.
#pragma once

#include "vulkan/dispatch.hpp"

namespace fusebench::vulkan {

using Dispatches = std::vector<Dispatch>;

Dispatches plan_hc_post(const Step& step, const Gpu& gpu);  // hc_post, hc_post_gate
Dispatches plan_hc_post_gate_simple(const Step& step, const Gpu& gpu);
Dispatches plan_hc_post_gate_norm(const Step& step, const Gpu& gpu);

Dispatches plan_ssm_scan(const Step& step, const Gpu& gpu);  // ssm_scan, ssm_scan_gate
Dispatches plan_ssm_scan_simple(const Step& step, const Gpu& gpu);

Dispatches plan_top_k_mask(const Step& step, const Gpu& gpu);
Dispatches plan_top_k_mask_simple(const Step& step, const Gpu& gpu);
Dispatches plan_top_k(const Step& step, const Gpu& gpu);
Dispatches plan_top_k_select_mask(const Step& step, const Gpu& gpu);

Dispatches plan_map(const Step& step, const Gpu& gpu);
Dispatches plan_get_rows(const Step& step, const Gpu& gpu);
Dispatches plan_set_rows(const Step& step, const Gpu& gpu);
Dispatches plan_cumsum(const Step& step, const Gpu& gpu);
Dispatches plan_rms_norm(const Step& step, const Gpu& gpu);

Dispatches plan_empty(const Step& step, const Gpu& gpu);
Dispatches plan_evict(const Step& step, const Gpu& gpu);
Dispatches plan_floor_move(const Step& step, const Gpu& gpu);
Dispatches plan_floor_multiply(const Step& step, const Gpu& gpu);

}  // namespace fusebench::vulkan
