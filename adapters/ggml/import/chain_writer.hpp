// One stretch, as a chain file.
#pragma once

#include <map>

#include "adapters/ggml/import/stretches.hpp"

namespace fusebench::ggml {

/// What an input's values must be for the chain to be defined, and stable.
enum class Values { any, positive, negative, fraction };

struct InexpressibleNode : Inexpressible {
  InexpressibleNode(int node, const std::string& why) : Inexpressible(why), node(node) {}
  int node;
};

class ChainWriter {
 public:
  /// Without `uses_names` tensors are only numbered, so that equal stretches read alike. Throws InexpressibleNode.
  ChainWriter(const ModelGraph& graph, const Stretch& stretch, bool uses_names);

  std::string file(const std::string& op, const std::string& description) const;
  /// That a line of the file, counted from 1, is about.
  int node_at(int line) const;
  bool has_tokens() const;
  /// The name of each line's call.
  std::vector<std::string> calls() const;

  // The rest is for the code that writes a node's call.

  const ModelTensor& node() const { return graph_[node_]; }
  const ModelTensor& source(int slot) const { return graph_[node().sources.at(slot)]; }
  bool has_source(int slot) const { return node().sources.at(slot) >= 0; }

  /// A source's last `rank` axes; by default without its leading axes of 1.
  Window window(int slot, int rank = 0) const;
  std::string operand(int slot, const Window& window);
  std::string operand(int slot, int rank = 0) { return operand(slot, window(slot, rank)); }
  /// The node's own shape, likewise.
  Shape shape(int rank = 0) const;

  /// The node is this call. Its memory holds results of these shapes, one after another.
  void add_call(const std::string& call, const std::vector<Shape>& results, const char* second_suffix = "_state");
  /// The same, for a call that writes into a source.
  void add_write(const std::string& call, int slot, const Shape& result);

  void require_values(int slot, Values values) { require(node().sources.at(slot), values); }
  void require_below(int slot, Size rows);

 private:
  struct Part {
    std::string name;
    Shape shape;
  };
  struct Input {
    int root;
    int first_reader;
    Values values = Values::any;
    std::optional<Size> rows = {};  // of the smallest table that it picks from
  };

  /// As ModelGraph::root, but the weights of another stretch's router are an input apart from its picks.
  int root_of(int tensor) const;
  const std::vector<Part>& parts_of(int root);
  std::string new_name(int tensor);
  void require(int tensor, Values values);
  bool is_positive(int tensor) const;
  std::string declaration(const Input& input) const;
  Input* input_at(int root);

  const ModelGraph& graph_;
  const Stretch& stretch_;
  bool uses_names_;
  int node_ = -1;
  std::map<int, std::vector<Part>> parts_;  // by root
  std::set<std::string> names_;
  std::vector<Input> inputs_;
  std::vector<std::pair<std::string, std::string>> lines_;  // names and call, in step with the stretch's nodes
  std::vector<std::string> outputs_;
};

/// Adds the writer's present node. Throws Inexpressible.
void write_call(ChainWriter& writer);

}  // namespace fusebench::ggml
