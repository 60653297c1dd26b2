#pragma once

#include "core/graph.hpp"
#include "reference/reference.hpp"

namespace fusebench {

/// Takes values with bounds through the graph, by one rule for each call. `seen` is as for reference().
Expectations evaluate(const Graph& graph, const Tensors& inputs, Numerics numerics, const Tensors* seen);

}  // namespace fusebench
