#include "cases/chain_file/traffic.hpp"

#include <algorithm>

namespace fusebench {
namespace {

int64_t distinct_elements(const Ref& ref) {
  int64_t least = kMaxElements;
  for (const View& view : ref.views) {
    int64_t count = 1;
    for (int axis = 0; axis < view.rank(); ++axis) count *= view.stride[axis] > 0 ? view.shape[axis] : 1;
    least = std::min({least, count, view.extent().size() / size_of(view.type)});
  }
  return least;
}

/// For all of a node's result. A small operand repeats, so a share of the result may still need all of it.
int64_t elements_read(const Graph::Node& node, const std::string& name, int64_t results) {
  if (name == "table") return results;
  if (name == "keys") return node[name].elements() / node[name].shape()[1] * node["mask"].shape().back();
  if (name == "mask" && node.find("keys")) return results;
  if (name == "state")
    return node[node.find("x") ? "x" : "v"].shape()[0] * node[name].elements() / node[name].shape()[0];
  const Ref* picks = node.find("picks");
  if (name == "mask" || name == "blocks" || (name == "score" && picks)) return picks ? picks->elements() : 0;
  return std::max(node[name].elements(), results);
}

/// How many elements of each tensor matter. Views that start at the same element are taken to overlap.
class Needs {
 public:
  explicit Needs(const Graph& graph) : graph_(graph), by_start_(graph.tensors.size()) {}

  void add(const Ref& ref, double elements) {
    int64_t& count = by_start_[ref.tensor][ref.views.front().offset];
    count = std::max(count, static_cast<int64_t>(std::min(elements, static_cast<double>(distinct_elements(ref)))));
  }

  int64_t of(int tensor) const {
    int64_t sum = 0;
    for (const auto& [start, count] : by_start_[tensor]) sum += count;
    return std::min(sum, product(graph_.tensors[tensor].shape));
  }

 private:
  const Graph& graph_;
  std::vector<std::map<int64_t, int64_t>> by_start_;
};

}  // namespace

Work least_traffic(const Graph& graph) {
  Work work;
  Needs needs(graph);
  for (const auto& [name, ref] : graph.outputs) {
    if (graph.tensors[ref.tensor].storage != ref.tensor) continue;
    work.written += ref.elements() * size_of(ref.type());
    needs.add(ref, static_cast<double>(ref.elements()));
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const Graph::Tensor& result = graph.tensors[node->result()];
    if (node->target) work.written += node->inputs[0].second.elements() * size_of(result.type);
    const double share = node->target || node->outputs.size() > 1 ? 1
                                                                  : static_cast<double>(needs.of(node->result())) /
                                                                        static_cast<double>(product(result.shape));
    for (const auto& [name, ref] : node->inputs)
      needs.add(ref, share * static_cast<double>(elements_read(*node, name, product(result.shape))));
  }
  for (int id = 0; id < std::ssize(graph.tensors) && graph.tensors[id].node < 0; ++id)
    work.read += needs.of(id) * size_of(graph.tensors[id].type);
  return work;
}

}  // namespace fusebench
