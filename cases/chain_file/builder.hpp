// A chain at one size, call by call. Mistakes are UsageErrors, to which the caller adds the line.
#pragma once

#include "core/graph.hpp"

namespace fusebench {

class GraphBuilder {
 public:
  struct Range {
    int64_t low, high;
  };

  /// What the calls ask of an i32 input.
  struct IndexUse {
    int64_t rows;  // of the smallest table that it picks from
    bool must_be_distinct = false;
  };

  Graph graph;
  std::map<int, IndexUse> index_uses;  // by tensor
  std::string label;                   // for the tensors that are added next

  Ref add_input(const std::string& name, DType type, const Dims& shape, std::optional<Range> range);
  /// The node needs no outputs yet. It is checked against its kernel's declaration.
  std::vector<Ref> add(Graph::Node node, const std::vector<Operand>& results);
  Ref add(Graph::Node node, DType type, const Dims& shape) {
    return add(std::move(node), {{"dst", {type, 0, shape, {}}}})[0];
  }
  /// Returns the target, which now has its new values.
  Ref add_write(Graph::Node node, const Ref& target);
  Ref copy_of(const Ref& source) { return add({"copy", {{"a", source}}}, source.type(), source.shape()); }

  Ref viewed(const Ref& source, const View& view);
  /// A view of an input sees every write so far.
  Ref current(Ref ref) const;
  bool is_input(int tensor) const { return graph.tensors[graph.tensors[tensor].storage].node < 0; }
  bool was_written(int tensor) const { return latest_.contains(graph.tensors[tensor].storage); }

  void set_range(const Ref& ref, Range range) { ranges_[ref.tensor] = {range, {}}; }
  void require_indices(const Ref& index, int64_t rows, bool must_be_distinct = false);

  /// Drops the calls that no output needs.
  void prune();

 private:
  struct Indices {
    Range range;
    std::set<int> inputs;  // that they were moved from
  };

  void check(Graph::Node& node) const;
  void pass_on_range(const Graph::Node& node);

  std::map<int, int> latest_;  // by the input that was written
  std::map<int, Indices> ranges_;
};

/// Throws unless a tensor may have this shape.
void require_usable_shape(const Dims& shape);

}  // namespace fusebench
