#include "core/kernels/recurrence.hpp"

#include <algorithm>

#include "core/errors.hpp"

namespace fusebench {
namespace {

/// Beside the states, every operand of three or more axes is [S,T,...].
Step with_tokens(Step step, int64_t first, int64_t count) {
  for (auto* operands : {&step.inputs, &step.outputs}) {
    for (auto& [name, view] : *operands) {
      if (view.rank() >= 3 && !name.starts_with("state")) view = view.slice(1, first, count);
    }
  }
  return step;
}

}  // namespace

std::vector<Step> split_tokens(const Step& step, int64_t tokens) {
  const View& state_out = step["state_out"];
  const int64_t snapshots = state_out.shape[0], rest = tokens_of(step) - tokens;

  // If the state at the cut is no snapshot, it borrows slot 0, which the last token overwrites.
  Step head = with_tokens(step, 0, tokens);
  head["state_out"] = rest < snapshots ? state_out.slice(0, rest, snapshots - rest) : state_out.slice(0, 0, 1);

  Step tail = with_tokens(step, tokens, rest);
  std::erase_if(tail.inputs, [](const Operand& input) { return input.name == "ids"; });
  tail["state"] = head["state_out"].select(0, 0);
  tail["state_out"] = state_out.slice(0, 0, std::min(rest, snapshots));
  return {head, tail};
}

std::vector<Step> in_pieces_of(const Step& step, int64_t max_tokens) {
  std::vector<Step> pieces = {step};
  while (tokens_of(pieces.back()) > max_tokens) {
    const std::vector<Step> halves = split_tokens(pieces.back(), max_tokens);
    pieces.back() = halves[0];
    pieces.push_back(halves[1]);
  }
  return pieces;
}

void check_states(const Step& step) {
  if (step["state_out"].shape[0] > tokens_of(step)) throw UsageError("there cannot be more snapshots than tokens");
  if (!step.has("ids") && step["state"].shape[0] < step["state_out"].shape[1])
    throw UsageError("without ids, state needs a slot for each sequence");
}

}  // namespace fusebench
