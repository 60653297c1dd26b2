// Small changes to a chain, each of which a fusion written for it must notice.
#pragma once

#include <functional>

#include "core/graph.hpp"

namespace fusebench {

struct GraphEdit {
  std::string name;                   // "second_user:rms_norm"
  std::function<bool(Graph&)> apply;  // to the same chain at any size; false where it changes nothing
};

/// Those that apply to this graph.
std::vector<GraphEdit> edits_of(const Graph& graph);

}  // namespace fusebench
