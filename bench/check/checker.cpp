#include "bench/check/checker.hpp"

#include <algorithm>

#include "bench/check/memory_image.hpp"
#include "bench/check/trial.hpp"
#include "core/errors.hpp"
#include "core/graph.hpp"

namespace fusebench {

AnswerKey& Checker::decoy() {
  if (!decoy_) decoy_.emplace(problem().with_other_values());
  return *decoy_;
}

Verdict Checker::check(DeviceLink& link, const Variant& variant, const Chain& chain, const CheckOptions& options) {
  try {
    return run_trial(*this, link, variant, chain, options);
  } catch (const Misconduct& misconduct) {
    return Verdict::rejected(misconduct.what());
  }
}

Allowance allowance_for(const Variant& variant, const Chain& chain, const Backend& backend) {
  Allowance allowance{variant.numerics, backend.has_own_tie_rule()};
  for (const Step& step : chain.steps()) allowance.numerics = allowance.numerics.with(backend.numerics(step));
  return allowance;
}

int64_t host_bytes_needed(const Problem& problem, const Chain* chain) {
  const Layout& layout = problem.layout();
  // Two images, and the device's own copy where the device is the host.
  int64_t bytes =
      3 * (chain ? touched_bytes(layout, chain->arena(), chain->scratch_views()) : touched_bytes(layout, layout.arena));
  for (const Operand& input : layout.inputs) bytes += 2 * input.view.bytes();
  // The reference's double and bound (or its bits), and two runs' results.
  for (const Operand& output : layout.outputs) bytes += (output.view.type == DType::f32 ? 5 : 3) * output.view.bytes();
  // A chain's reference holds a few of its tensors at a time, as values and bounds.
  constexpr int64_t kHeldBytesPerElement = 3 * 12;
  const auto graph = problem.source().op().graph(problem.params());
  if (!graph || graph->nodes.size() < 2) return bytes;
  const auto elements = [](const Graph::Tensor& tensor) { return product(tensor.shape); };
  return bytes + kHeldBytesPerElement * elements(*std::ranges::max_element(graph->tensors, {}, elements));
}

}  // namespace fusebench
