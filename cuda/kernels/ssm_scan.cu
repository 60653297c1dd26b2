// Chooses the kernel for a scan.
#include "cuda/kernels/ssm_scan.cuh"

namespace fusebench::cuda {
namespace {

/// Below this, walking the tokens is faster than one padded chunk.
int64_t fewest_chunked_tokens(const ScanSizes& sizes) { return sizes.d_state < 128 ? 7 : 9; }

void plan_token_by_token(const Step& step, Plan& plan) {
  if (!try_ssm_scan_decode(step, plan)) plan_ssm_scan_simple(step, plan);
}

void plan_ssm_scan(const Step& step, Plan& plan) {
  const ScanSizes sizes(step);
  // Chunks have no states inside them, so they can only reach as far as the oldest snapshot.
  const int64_t chunked_tokens = sizes.n_tokens - (sizes.snapshots - 1);
  if (chunked_tokens >= fewest_chunked_tokens(sizes)) {
    const auto parts = sizes.snapshots > 1 ? split_tokens(step, chunked_tokens) : std::vector{step};
    if (try_ssm_scan_wgmma(parts.front(), plan) || try_ssm_scan_chunked(parts.front(), plan)) {
      if (parts.size() > 1) plan_token_by_token(parts.back(), plan);
      return;
    }
  }
  plan_token_by_token(step, plan);
}

const Registration<Planner> kKernels = {
    {"ssm_scan", plan_ssm_scan}, {"ssm_scan_simple", plan_ssm_scan_simple}, {"ssm_scan_gate", plan_ssm_scan}};

}  // namespace
}  // namespace fusebench::cuda
