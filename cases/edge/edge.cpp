#include "cases/edge/edge.hpp"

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

}  // namespace fusebench
