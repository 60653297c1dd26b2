#include <cmath>

#include "cases/edge/edge.hpp"
#include "core/kernels/moe_route.hpp"

namespace fusebench {
namespace {

/// Every `step`th element of the input gets the value.
Case::Tweak sprinkle(const char* input, int64_t step, double value) {
  return [=](const Params&, Random, Tensors& inputs) {
    if (!inputs.contains(input)) return;
    HostTensor& tensor = inputs[input];
    fill(tensor, [&](int64_t index) { return index % step == 0 ? value : tensor.value(index); });
  };
}

Case::Tweak shift_logits(double shift) {
  return [shift](const Params&, Random, Tensors& inputs) {
    HostTensor& logits = inputs["logits"];
    fill(logits, [&](int64_t index) { return logits.value(index) + shift; });
  };
}

/// A kernel that deals experts out in strides finds the best of them all in one thread.
void best_in_strides(const Params&, Random, Tensors& inputs) {
  HostTensor& logits = inputs["logits"];
  fill(logits, [&](int64_t index) { return logits.value(index) / 4 + (index % 64 == 5 ? 3 : 0); });
}

void add_router_edge_cases(std::vector<Case>& cases) {
  EdgeCases edge(cases, {"moe_route"}, {{"n_expert", 512}, {"k", 10}, {"n_tokens", 3}});
  for (const std::string& gating : kGatings) {
    edge.add("ties", {{"gating", gating}}, sprinkle("logits", 1, 0.5));
    edge.add("masked_experts", {{"gating", gating}, {"normalize", 0}}, sprinkle("logits", 2, -1e30));
    edge.add("small_sum", {{"gating", gating}}, shift_logits(-40));
    edge.add("nan_bias", {{"gating", gating}, {"bias", 1}}, sprinkle("bias", 7, NAN));
  }
  edge.add("masked_experts", {}, sprinkle("logits", 2, -HUGE_VAL));
  edge.add("only_nan_bias", {{"bias", 1}}, sprinkle("bias", 1, NAN));
  edge.add("negative_scores", {{"bias", 1}}, sprinkle("bias", 1, -2));
  edge.add("infinite_bias", {{"bias", 1}}, sprinkle("bias", 200, HUGE_VAL));
  // Fewer numbers than picks, and so few experts that a pick left from the token before is likely a repeat.
  edge.add("picked_nan", {{"n_expert", 12}, {"bias", 1}}, sprinkle("bias", 2, NAN));
  // A softmax underflows if its maximum starts from 0, and overflows if it misses a part of the row.
  edge.add("low_logits", {}, shift_logits(-300));
  edge.add("dominant_expert", {}, sprinkle("logits", 600, 150));
  edge.add("nan_logits", {}, sprinkle("logits", 5, NAN));
  edge.add("crowded_thread", {}, best_in_strides);
  edge.add("every_expert", {{"n_expert", 70}, {"k", 70}});
  edge.add("expert_count", {{"n_expert", 2000}, {"k", 22}, {"normalize", 0}});
  edge.add("expert_count", {{"n_expert", 10}, {"k", 2}, {"normalize", 0}});
  // Four tokens end the logits on a 16-byte boundary, where a read of a second expert faults.
  edge.add("expert_count", {{"n_expert", 1}, {"k", 1}, {"n_tokens", 4}});
  // More picks than a workgroup has threads.
  edge.add("pick_count", {{"n_expert", 1100}, {"k", 1030}, {"n_tokens", 1}});
  edge.add("grid_limit", {{"n_expert", 4}, {"k", 2}, {"n_tokens", kPastGridLimit}});
}

const Registration<EdgeFamily> kCases = {{"router", add_router_edge_cases}};

}  // namespace
}  // namespace fusebench
