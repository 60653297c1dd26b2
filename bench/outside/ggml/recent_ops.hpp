// The parts of ggml's API that only some builds have. Each call throws Refusal where this build lacks it.
#pragma once

#include <ggml.h>

#include <array>

namespace fusebench::ggml {

ggml_tensor* new_fill(ggml_context* context, ggml_tensor* like, float value);
ggml_tensor* new_cumsum(ggml_context* context, ggml_tensor* source);

/// `comb` may be null.
ggml_tensor* new_hc_post(ggml_context* context, ggml_tensor* x, ggml_tensor* residual, ggml_tensor* weights,
                         ggml_tensor* comb);

/// The inputs are state, x, dt, A, B, C and ids. The result holds y, then the snapshots.
ggml_tensor* new_ssm_scan(ggml_context* context, const std::array<ggml_tensor*, 7>& inputs, int64_t snapshots);

/// The last three may be null.
ggml_tensor* new_top_k_mask(ggml_context* context, ggml_tensor* mask, ggml_tensor* picks, ggml_tensor* score,
                            ggml_tensor* blocks, ggml_tensor* extra);

}  // namespace fusebench::ggml
