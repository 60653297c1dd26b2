#pragma once

#include "cases/chain.hpp"
#include "cases/chain_file/graph_steps.hpp"

namespace fusebench {

/// An op that is one call of its kernel. It is in C++ since its parameters choose its unfused chain's calls.
class LayerOp : public Op {
 public:
  /// Its parameters share names with other ops', such as `k`, and have narrower ranges.
  bool may_sit_out() const override { return true; }
  /// Puts the parameters to the kernel's own check.
  void complete(Params& params) const override;

 protected:
  /// One launch of this kernel, or of the op's own.
  Variant launch_of(std::string variant, Role role, const std::string& kernel) const;
  Variant fused() const { return launch_of("fused", Role::fused, name()); }

  using AddNodes = void (*)(const Problem&, Chain&, bool as_upstream);
  /// The fused launch, the op's nodes one by one, and the same nodes as upstream groups them.
  std::vector<Variant> fused_and_chains(AddNodes add_nodes) const;
};

/// Appends the steps of a chain, written as in a chain file over the problem's tensors and parameters.
void add_chain_text(const std::string& text, const Problem& problem, Chain& chain, const Grouping& grouping = {});

}  // namespace fusebench
