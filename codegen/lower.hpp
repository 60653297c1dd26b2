// From a part of a graph to one kernel. docs/generator.md explains the choices.
#pragma once

#include <memory>

#include "codegen/kernel.hpp"
#include "core/graph.hpp"

namespace fusebench::codegen {

struct Fusion {
  std::string name;
  Batch batch;
  std::vector<int> nodes = {};  // in the graph's order
  /// By tensor: what the nodes read from memory, and which of their results must be left there.
  std::map<int, Operand> operands = {};
  /// Views to write out.
  std::vector<std::pair<Ref, Operand>> copies = {};
};

bool can_fuse(const Graph::Node& node);

/// If the kernel has `workspace_bytes`, its step needs an operand of that size, named kWorkspace.
std::shared_ptr<const Kernel> lower(const Graph& graph, const Fusion& fusion);
/// One call on its own. It needs no workspace.
std::shared_ptr<const Kernel> lower_step(const Step& step);

}  // namespace fusebench::codegen
