#include "cases/chain_file/graph_edits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace fusebench {
namespace {

using Node = Graph::Node;

/// No fusion is longer, and the cases of a chain grow with the square of its nodes.
constexpr size_t kLongestFusion = 32;

int64_t uses_of(const Graph& graph, int tensor) {
  int64_t uses = 0;
  for (const Node& node : graph.nodes)
    uses += std::ranges::count(node.inputs, tensor, [](const auto& input) { return input.second.tensor; });
  return uses;
}

bool is_output(const Graph& graph, int tensor) {
  return std::ranges::any_of(graph.outputs, [&](const auto& output) { return output.second.tensor == tensor; });
}

bool is_inner(const Graph& graph, const Node& node) {
  return !node.target && graph.tensors[node.result()].type != DType::i32 && uses_of(graph, node.result()) > 0;
}

void add_output(Graph& graph, int tensor) {
  std::string name = "inner";
  const auto is_taken = [&] {
    return std::ranges::count(graph.tensors, name, &Graph::Tensor::name) > 0 ||
           std::ranges::any_of(graph.outputs, [&](const auto& output) { return output.first == name; });
  };
  while (is_taken()) name += '_';
  graph.outputs.emplace_back(name, graph.whole(tensor));
}

/// Returns its result, which is shaped as its operand is.
int insert_node(Graph& graph, int position, Node node, int operand) {
  for (Graph::Tensor& tensor : graph.tensors) tensor.node += tensor.node >= position;
  const Graph::Tensor like = graph.tensors[operand];
  const int result = graph.add_tensor(like.name, like.type, like.shape, position);
  node.inputs = {{"a", graph.whole(operand)}}, node.outputs = {{"dst", result}};
  graph.nodes.insert(graph.nodes.begin() + position, std::move(node));
  return result;
}

bool mark_as_output(Graph& graph, Node& node) {
  if (!is_inner(graph, node) || is_output(graph, node.result())) return false;
  add_output(graph, node.result());
  return true;
}

bool add_second_user(Graph& graph, Node& node) {
  if (!is_inner(graph, node)) return false;
  add_output(graph, insert_node(graph, static_cast<int>(graph.nodes.size()), {"neg"}, node.result()));
  return true;
}

bool put_view_after(Graph& graph, Node& node) {
  if (!is_inner(graph, node)) return false;
  const int inner = node.result();
  const int view = insert_node(graph, graph.tensors[inner].node + 1, {.kernel = "copy", .is_view = true}, inner);
  for (Node& user : graph.nodes) {
    for (auto& [name, ref] : user.inputs) ref.tensor = ref.tensor == inner && !user.is_view ? view : ref.tensor;
  }
  return true;
}

bool is_binary(const Node& node) { return node.inputs.size() == 2 && node.find("b") && node.kernel != "concat"; }
bool broadcasts(const Node& node) {
  return node.kernel == "add" || node.kernel == "sub" || node.kernel == "mul" || node.kernel == "div";
}

bool swap_operands(Graph& /*graph*/, Node& node) {
  if (!is_binary(node)) return false;
  const Ref a = node["a"], b = node["b"];
  if (a.elements() != b.elements() || a.type() != b.type() || a == b) return false;
  node.inputs = {{"a", b.reshaped(a.shape())}, {"b", a}};
  return true;
}

/// Keeps only the first of the second operand's columns, or of its rows.
bool narrow_operand(Node& node, bool of_columns) {
  if (!broadcasts(node)) return false;
  Ref& b = node.inputs[1].second;
  View part = View::dense(b.type(), b.shape());
  for (int axis = 0; axis < part.rank(); ++axis) {
    if ((axis == part.rank() - 1) == of_columns) part = part.slice(axis, 0, 1);
  }
  if (part.elements() == b.elements()) return false;
  b = b.then(part);
  return true;
}

bool widen_operand(Graph& graph, Node& node) {
  if (!broadcasts(node)) return false;
  const int input = node["b"].tensor;
  if (graph.tensors[input].node >= 0 || uses_of(graph, input) > 1 || is_output(graph, input) ||
      node["b"].elements() >= node["a"].elements() || std::ssize(graph.tensors[input].shape) > node["a"].rank() ||
      std::ranges::count(graph.tensors, input, &Graph::Tensor::storage) > 1)
    return false;
  graph.tensors[input].shape = node["a"].shape();
  node.inputs[1].second = graph.whole(input);
  return true;
}

const std::pair<const char*, bool (*)(Graph&, Node&)> kEdits[] = {
    {"output", mark_as_output},
    {"second_user", add_second_user},
    {"view", put_view_after},
    {"swapped", swap_operands},
    {"one_column", [](Graph&, Node& node) { return narrow_operand(node, true); }},
    {"one_row", [](Graph&, Node& node) { return narrow_operand(node, false); }},
    {"no_broadcast", widen_operand}};

/// Other sizes can add a copy here and there, so a node goes by its kernel, and by which of those it is.
Node* find_node(Graph& graph, const std::string& kernel, int occurrence) {
  for (Node& node : graph.nodes) {
    if (node.kernel == kernel && --occurrence == 0) return &node;
  }
  return nullptr;
}

}  // namespace

std::vector<GraphEdit> edits_of(const Graph& graph) {
  std::vector<GraphEdit> edits;
  std::map<std::string, int> seen;
  for (const Node& node : std::span(graph.nodes).first(std::min(graph.nodes.size(), kLongestFusion))) {
    const int occurrence = ++seen[node.kernel];
    for (const auto& [kind, change] : kEdits) {
      const auto apply = [kernel = node.kernel, occurrence, change = change](Graph& edited) {
        Node* found = find_node(edited, kernel, occurrence);
        return found != nullptr && change(edited, *found);
      };
      const std::string number = occurrence > 1 ? fmt::format(".{}", occurrence) : "";
      if (Graph copy = graph; apply(copy)) edits.push_back({fmt::format("{}:{}{}", kind, node.kernel, number), apply});
    }
  }
  return edits;
}

}  // namespace fusebench
