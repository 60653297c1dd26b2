// Chooses the kernel for a delta net.
#include "cuda/kernels/delta_net.cuh"

namespace fusebench::cuda {
namespace {

/// Below this, walking the tokens is faster than one padded chunk.
constexpr int64_t kFewestChunkedTokens = 9;

void plan_simple(const Step& step, Plan& plan) { plan_delta_net_walk(with_gate_names(step), plan); }

void plan_delta_net(const Step& given, Plan& plan) {
  const Step step = with_gate_names(given);
  const DeltaNetSizes sizes(step);
  // Chunks have no states inside them, so they can only reach as far as the oldest snapshot.
  const int64_t chunked_tokens = sizes.n_tokens - (sizes.snapshots - 1);
  if (chunked_tokens >= kFewestChunkedTokens) {
    const auto parts = sizes.snapshots > 1 ? split_tokens(step, chunked_tokens) : std::vector{step};
    if (try_delta_net_chunked(parts.front(), plan)) {
      if (parts.size() > 1) plan_delta_net_walk(parts.back(), plan);
      return;
    }
  }
  plan_delta_net_walk(step, plan);
}

const Registration<Planner> kKernels = {
    {"gated_delta_net", plan_delta_net}, {"gated_delta_net_simple", plan_simple}, {"delta_net_block", plan_delta_net}};

}  // namespace
}  // namespace fusebench::cuda
