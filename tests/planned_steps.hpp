// Planners are pure functions of a device's properties, so a card's choices can be tested without the card.
#pragma once

#include "cases/chain.hpp"
#include "cases/suites.hpp"
#include "core/errors.hpp"

namespace fusebench {

struct PlannedStep {
  std::string case_name;
  Step step;
};

inline Step fused_step(const char* op, const Params& params) {
  const Problem problem(Case(find_op(op), "test", params), 0);
  return Chain(problem, find_op(op).variants().front()).steps().at(0);
}

/// The hand-written kernels' steps in every variant of every model's cases, from one token to thousands.
inline std::vector<PlannedStep> steps_of_models(const std::string& backend) {
  std::vector<PlannedStep> all;
  for (const char* suite : {"models", "sweep"}) {
    for (const Case& source : suite_cases(suite)) {
      // A mask's chain needs its picks, and the largest take seconds to draw.
      const Params& size = source.params();
      const int64_t cells = size.integer("n_kv", 0) * size.integer("n_tokens", 1) * size.integer("n_seqs", 1);
      if (!source.op().has_hand_written_kernel() || (source.op().name().ends_with("_mask") && cells > 1 << 22))
        continue;
      const Problem problem(source, 0);
      for (const Variant& variant : source.op().variants()) {
        try {
          const Chain chain(problem, variant, backend);
          for (const Step& step : chain.steps()) {
            if (!step.generated && !step.on_host) all.push_back({source.name(), step});
          }
        } catch (const OutsideDomain&) {
          continue;
        }
      }
    }
  }
  return all;
}

}  // namespace fusebench
