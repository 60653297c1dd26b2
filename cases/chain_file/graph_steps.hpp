// From a graph to the steps of a variant.
#pragma once

#include "cases/chain.hpp"
#include "codegen/kernel.hpp"
#include "core/graph.hpp"

namespace fusebench {

/// A launch for each call.
void add_unfused_steps(const Graph& graph, const Problem& problem, Chain& chain);

/// For each backend, how many calls each of its launches takes, in order. Any other has a launch for each.
using Grouping = std::map<std::string, Dims>;

/// Throws UsageError unless each list covers the graph with launches that can be made.
void check_grouping(const Graph& graph, const Grouping& grouping);
void add_grouped_steps(const Graph& graph, const Grouping& grouping, const codegen::Batch& batch,
                       const Problem& problem, Chain& chain);

/// A launch for each hand-written op, and a generated kernel for all that lies between two.
void add_fused_steps(const Graph& graph, const codegen::Batch& batch, const Problem& problem, Chain& chain);

}  // namespace fusebench
