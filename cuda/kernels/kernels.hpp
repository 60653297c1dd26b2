// The host side of each kernel. docs/kernels.md lists their operands.
#pragma once

#include "cuda/launch.hpp"

namespace fusebench::cuda {

void plan_hc_post(const Step& step, Plan& plan);  // hc_post, hc_post_gate
void plan_hc_post_gate_simple(const Step& step, Plan& plan);
void plan_hc_post_gate_norm(const Step& step, Plan& plan);

void plan_ssm_scan(const Step& step, Plan& plan);  // ssm_scan, ssm_scan_gate
void plan_ssm_scan_simple(const Step& step, Plan& plan);

void plan_top_k_mask(const Step& step, Plan& plan);
void plan_top_k_mask_simple(const Step& step, Plan& plan);
void plan_top_k(const Step& step, Plan& plan);
void plan_top_k_select_mask(const Step& step, Plan& plan);

void plan_map(const Step& step, Plan& plan);
void plan_get_rows(const Step& step, Plan& plan);
void plan_set_rows(const Step& step, Plan& plan);
void plan_cumsum(const Step& step, Plan& plan);
void plan_rms_norm(const Step& step, Plan& plan);

void plan_empty(const Step& step, Plan& plan);
void plan_evict(const Step& step, Plan& plan);
void plan_slow_invert(const Step& step, Plan& plan);
void plan_floor_move(const Step& step, Plan& plan);
void plan_floor_multiply(const Step& step, Plan& plan);

/// The architecture that the code for the current device was compiled for; throws DeviceError if there is none.
int compiled_architecture();

}  // namespace fusebench::cuda
