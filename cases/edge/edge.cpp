#include "cases/edge/edge.hpp"

#include <algorithm>

namespace fusebench {

EdgeCases::EdgeCases(std::vector<Case>& cases, std::initializer_list<const char*> ops, Params defaults)
    : cases_(cases), defaults_(std::move(defaults)) {
  for (const char* name : ops) ops_.push_back(&find_op(name));
}

void EdgeCases::add(const std::string& fault, const Params& params, const Case::Tweak& tweak, int repeats) {
  for (const Op* op : ops_) {
    Case& added = cases_.emplace_back(*op, "edge", defaults_.with(params).with({{"fault", fault}}));
    added.tweak = tweak;
    added.min_repeats = repeats;
  }
}

std::vector<Case> edge_cases() {
  std::vector<Case> cases;
  add_gate_edge_cases(cases);
  add_scan_edge_cases(cases);
  add_mask_edge_cases(cases);
  add_selection_edge_cases(cases);
  for (const Op* op : all_ops()) std::ranges::move(derived_edge_cases(*op), std::back_inserter(cases));
  return cases;
}

}  // namespace fusebench
