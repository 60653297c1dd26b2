// Runs of nodes that llama.cpp builds alike for every architecture, and that a chain says better in another way.
#pragma once

#include "adapters/ggml/import/model_graph.hpp"

namespace fusebench::ggml {

/// Not one of ggml's ops. Its sources are the logits and perhaps a bias; its parameters are whether it gates by a
/// sigmoid, whether it normalises, and the scale. Its result is the picks, followed by their weights.
inline const std::string kRouterOp = "MOE_ROUTE";

void rewrite_idioms(ModelGraph& graph);

}  // namespace fusebench::ggml
