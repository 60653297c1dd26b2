#include "cases/ops/scan_step.hpp"

#include <algorithm>

namespace fusebench {
namespace {

Step with_tokens(Step step, int64_t first, int64_t count) {
  for (const char* name : {"x", "dt", "B", "C", "z", "y"}) {
    if (step.has(name)) step[name] = step[name].slice(1, first, count);
  }
  return step;
}

}  // namespace

ScanSizes::ScanSizes(const Step& step)
    : n_seqs(step["x"].shape[0]),
      n_tokens(step["x"].shape[1]),
      n_head(step["x"].shape[2]),
      head_dim(step["x"].shape[3]),
      n_group(step["B"].shape[2]),
      d_state(step["B"].shape[3]),
      snapshots(step["state_out"].shape[0]),
      mamba1(step["A"].columns() > 1) {}

std::vector<Step> split_scan(const Step& step, int64_t tokens) {
  const ScanSizes sizes(step);
  const View& state_out = step["state_out"];
  const int64_t rest = sizes.n_tokens - tokens;

  // If the state at the cut is no snapshot, it borrows slot 0, which the last token overwrites.
  Step head = with_tokens(step, 0, tokens);
  head["state_out"] =
      rest < sizes.snapshots ? state_out.slice(0, rest, sizes.snapshots - rest) : state_out.slice(0, 0, 1);

  Step tail = with_tokens(step, tokens, rest);
  std::erase_if(tail.inputs, [](const Operand& input) { return input.name == "ids"; });
  tail["state"] = head["state_out"].select(0, 0);
  tail["state_out"] = state_out.slice(0, 0, std::min(rest, sizes.snapshots));
  return {head, tail};
}

std::vector<Step> scan_in_pieces(const Step& step, int64_t max_tokens) {
  std::vector<Step> pieces = {step};
  while (ScanSizes(pieces.back()).n_tokens > max_tokens) {
    const std::vector<Step> halves = split_scan(pieces.back(), max_tokens);
    pieces.back() = halves[0];
    pieces.push_back(halves[1]);
  }
  return pieces;
}

}  // namespace fusebench
