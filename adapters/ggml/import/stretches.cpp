#include "adapters/ggml/import/stretches.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace fusebench::ggml {
namespace {

class Partition {
 public:
  Partition(const ModelGraph& graph, const std::set<int>& cuts)
      : graph_(graph), cuts_(cuts), leaders_(graph.tensors.size()), readers_(graph.tensors.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
    join_within_depths();
    join_only_readers();
  }

  std::vector<Stretch> stretches() {
    std::vector<Stretch> all;
    for (auto& [last, nodes] : groups()) {
      Stretch& stretch = all.emplace_back(Stretch{std::move(nodes), {}});
      for (const int node : stretch.nodes) {
        const auto is_outside = [&](int reader) { return leader_of(reader) != leader_of(node); };
        if (graph_[node].is_output || readers_[node].empty() || std::ranges::any_of(readers_[node], is_outside))
          stretch.results.insert(node);
      }
    }
    return all;
  }

 private:
  bool is_member(int node) const {
    return graph_[node].computes() && !is_product_or_attention(graph_[node]) && !cuts_.contains(node);
  }

  int leader_of(int node) {
    while (leaders_[node] != node) node = leaders_[node] = leaders_[leaders_[node]];
    return node;
  }

  /// The last node leads.
  void join(int a, int b) {
    const int first = leader_of(a), second = leader_of(b);
    leaders_[std::min(first, second)] = std::max(first, second);
  }

  std::map<int, std::vector<int>> groups() {
    std::map<int, std::vector<int>> by_leader;
    for (int node = 0; node < std::ssize(leaders_); ++node) {
      if (is_member(node)) by_leader[leader_of(node)].push_back(node);
    }
    return by_leader;
  }

  /// A node's depth is the most cuts on any way to it. So no way between two nodes of one depth passes a cut, as one
  /// does between the adds of a residual stream.
  void join_within_depths() {
    std::vector<int> depths(leaders_.size());
    for (int node = 0; node < std::ssize(leaders_); ++node) {
      if (!graph_[node].computes()) continue;
      const std::vector<int> roots = graph_.roots_read_by(node);
      for (const int root : roots) depths[node] = std::max(depths[node], depths[root]), readers_[root].push_back(node);
      depths[node] += !is_member(node);
      for (const int root : roots) {
        if (is_member(node) && is_member(root) && depths[root] == depths[node]) join(root, node);
      }
    }
  }

  /// What is ready early, such as a gate or a gathered state, belongs with the one stretch that reads it.
  void join_only_readers() {
    for (bool has_joined = true; std::exchange(has_joined, false);) {
      for (const auto& [leader, nodes] : groups()) {
        if (leader_of(leader) != leader) continue;
        std::set<int> others;
        for (const int node : nodes) {
          for (const int reader : readers_[node]) others.insert(leader_of(reader));
        }
        others.erase(leader);
        if (others.size() != 1 || !is_member(*others.begin())) continue;
        join(leader, *others.begin());
        has_joined = true;
        break;
      }
    }
  }

  const ModelGraph& graph_;
  const std::set<int>& cuts_;
  std::vector<int> leaders_;
  std::vector<std::vector<int>> readers_;
};

}  // namespace

/// Attention without its own op is two products, and a softmax with a mask between them.
bool is_product_or_attention(const ModelTensor& node) {
  return node.op.starts_with("MUL_MAT") || node.op == "OUT_PROD" || node.op.starts_with("FLASH_ATTN") ||
         (node.op == "SOFT_MAX" && node.sources[1] >= 0);
}

std::vector<Stretch> stretches_of(const ModelGraph& graph, const std::set<int>& cuts) {
  return Partition(graph, cuts).stretches();
}

}  // namespace fusebench::ggml
