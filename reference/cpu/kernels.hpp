// The cpu backend's kernels. docs/kernels.md lists their operands.
#pragma once

#include <cmath>

#include "core/step.hpp"

namespace fusebench::cpu {

void hc_post(const Step& step, std::byte* base);  // also gated, and normed
void rms_norm(const Step& step, std::byte* base);
void ssm_scan(const Step& step, std::byte* base);    // also gated
void top_k_mask(const Step& step, std::byte* base);  // selects where the step has no picks
void top_k(const Step& step, std::byte* base);
void map(const Step& step, std::byte* base);
void get_rows(const Step& step, std::byte* base);
void set_rows(const Step& step, std::byte* base);
void cumsum(const Step& step, std::byte* base);

inline float sigmoid(float v) { return 1 / (1 + std::exp(-v)); }
inline float silu(float v) { return v * sigmoid(v); }

}  // namespace fusebench::cpu
