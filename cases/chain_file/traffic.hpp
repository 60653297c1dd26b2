#pragma once

#include "cases/op.hpp"
#include "core/graph.hpp"

namespace fusebench {

/// What any kernel for the graph must read and write. Slices and picked rows count for their own size only.
Work least_traffic(const Graph& graph);

}  // namespace fusebench
