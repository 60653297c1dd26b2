// The parts of a graph that lie between its matrix products and its attention.
#pragma once

#include <set>

#include "adapters/ggml/import/model_graph.hpp"

namespace fusebench::ggml {

/// Nodes that could be one launch: linked, and with no way from one to another that leaves them.
struct Stretch {
  std::vector<int> nodes;  // in the graph's order
  std::set<int> results;   // those that something else reads, or that nothing does
};

bool is_product_or_attention(const ModelTensor& node);

/// In the order of their last nodes. `cuts` are further nodes to leave out.
std::vector<Stretch> stretches_of(const ModelGraph& graph, const std::set<int>& cuts);

}  // namespace fusebench::ggml
