#include "codegen/lower.hpp"

#include <algorithm>
#include <numeric>

#include "codegen/expander.hpp"
#include "core/arithmetic.hpp"
#include "core/kernel_spec.hpp"

namespace fusebench::codegen {
namespace {

/// A stage ends after so many calls in a row, or so many reductions. That bounds its registers, and its repeated work.
constexpr int kLongestPath = 256;
constexpr int kMostReductions = 8;
constexpr size_t kMostRowLengths = 4;
constexpr size_t kMostSlabCounts = 6;

bool reduces(const Graph::Node& node) {
  return node.find("src") && node.kernel != "rope" && node.kernel != "scatter_rows" && node.kernel != "ssm_conv";
}

Place place_of(const Operand& operand) {
  Place place{operand.name, operand.view, operand.view.offset % 16};
  place.view.offset = 0;
  return place;
}

/// Something that the kernel stores, and the rows in which it goes through it.
struct Root {
  const Graph::Node* node = nullptr;
  const std::pair<Ref, Operand>* copy = nullptr;
  Dims shape = {};
  int64_t length = 0;
  int width = kPack;
  bool reduces_columns = false;

  int64_t rows() const { return product(shape) / length; }
};

class Lowering {
 public:
  Lowering(const Graph& graph, const Fusion& fusion) : graph_(graph), fusion_(fusion) {
    for (const auto& [tensor, operand] : fusion.operands) placement_.places[tensor] = place_of(operand);
    for (const int node : fusion.nodes) placement_.inlined.insert(graph.nodes[node].result());
    cut_what_cannot_be_inlined();
    cut_long_paths();
  }

  Kernel run() {
    // Backwards, since a root may want an earlier result in memory, which makes that a root too.
    std::vector<Root> roots;
    for (const auto& copy : fusion_.copies) roots.push_back(planned({.copy = &copy, .shape = copy.first.shape()}));
    for (auto index = fusion_.nodes.rbegin(); index != fusion_.nodes.rend(); ++index) {
      const Graph::Node& node = graph_.nodes[*index];
      if (placement_.places.contains(node.result()))
        roots.push_back(planned({.node = &node, .shape = domain_of(node)}));
    }
    std::ranges::reverse(roots);
    placement_.copies.clear();
    if (!has_ordered_stages()) return *build(side_by_side(roots), 0);

    std::vector<std::vector<Root>> in_order;
    in_order.reserve(roots.size());
    for (const Root& root : roots) in_order.push_back({root});
    for (const int64_t slabs : slab_counts(roots)) {
      if (std::optional<Kernel> kernel = build(in_order, slabs)) return std::move(*kernel);
    }
    return build(in_order, 1).value();
  }

 private:
  bool is_own(int tensor) const { return std::ranges::binary_search(fusion_.nodes, graph_.tensors[tensor].node); }

  void keep_in_memory(int id) {
    if (placement_.inlined.erase(id) == 0 || placement_.places.contains(id)) return;
    const View view = View::dense(graph_.tensors[id].type, graph_.tensors[id].shape, workspace_bytes_);
    workspace_bytes_ += round_up(view.bytes(), 16);
    placement_.places[id] = {kWorkspace, view};
  }

  void cut_what_cannot_be_inlined() {
    std::set<int> overwritten;
    for (auto index = fusion_.nodes.rbegin(); index != fusion_.nodes.rend(); ++index) {
      const Graph::Node& node = graph_.nodes[*index];
      // What is about to be overwritten must be read first.
      const bool reads_early = std::ranges::any_of(node.inputs, [&](const auto& input) {
        return overwritten.contains(graph_.tensors[input.second.tensor].storage);
      });
      must_order_ |= reads_early;
      if (node.target) overwritten.insert(graph_.tensors[node.result()].storage);
      if (reads_early || node.target || node.kernel == "argsort") keep_in_memory(node.result());
      // All threads must see the very same scores.
      if (node.kernel == "argsort") keep_in_memory(node["src"].tensor);
    }
  }

  /// Also notes the lengths of the nearest reductions behind each result.
  void cut_long_paths() {
    std::map<int, std::pair<int, int>> behind;  // calls and reductions, on the longest inlined path
    for (const int index : fusion_.nodes) {
      const Graph::Node& node = graph_.nodes[index];
      auto& [calls, reductions] = behind[node.result()];
      Dims& lengths = row_lengths_[node.result()];
      if (reduces(node)) lengths.push_back(node["src"].shape().back());
      for (const auto& [name, ref] : node.inputs) {
        if (!placement_.inlined.contains(ref.tensor)) continue;
        calls = std::max(calls, behind[ref.tensor].first);
        reductions = std::max(reductions, behind[ref.tensor].second);
        for (const int64_t length : row_lengths_[ref.tensor]) {
          if (lengths.size() < kMostRowLengths && std::ranges::count(lengths, length) == 0) lengths.push_back(length);
        }
      }
      if (++calls >= kLongestPath || (reductions += reduces(node)) >= kMostReductions) keep_in_memory(node.result());
    }
  }

  Dims domain_of(const Graph::Node& node) const {
    if (node.kernel == "argsort") return (node.find("among") ? node["among"] : node["src"]).shape();
    if (!node.target) return graph_.tensors[node.result()].shape;
    return (node.find("index") ? node["src"] : *node.target).shape();
  }

  /// The rows of its reductions, if they tile it; a pack for each thread; an element for each.
  Dims candidate_lengths(const Root& root) {
    if (root.node && root.node->kernel == "argsort") return {root.shape.back()};
    const auto last = std::find_if(root.shape.rbegin(), root.shape.rend(), [](int64_t size) { return size > 1; });
    const int64_t columns = last == root.shape.rend() ? 1 : *last;
    Dims lengths;
    for (const int64_t length : row_lengths_[root.node ? root.node->result() : root.copy->first.tensor]) {
      if (product(root.shape) % length == 0) lengths.push_back(length);
    }
    if (columns % kPack == 0) lengths.push_back(kPack);
    lengths.push_back(1);
    return lengths;
  }

  static void expand(const Root& root, Expander& expander) {
    root.node ? expander.store(*root.node) : expander.store(root.copy->first, place_of(root.copy->second));
  }

  struct Trial {
    Root root;
    std::set<int> wanted_in_memory;
    std::map<int, int> copies;
  };

  Trial try_rows(Root root) const {
    Kernel kernel;
    Stage stage{root.rows()};
    Expander expander(graph_, placement_, kernel, stage, root.length, root.width);
    expand(root, expander);
    if (expander.obstacles().needs_single_elements && root.width > 1) {
      root.width = 1;
      return try_rows(root);
    }
    root.reduces_columns = stage.reduces_columns;
    return {root, expander.obstacles().wanted_in_memory, expander.copies()};
  }

  /// Takes the rows that need the fewest results in memory, and puts those there.
  Root planned(Root root) {
    std::optional<Trial> best;
    for (const int64_t length : candidate_lengths(root)) {
      root.length = length;
      Trial trial = try_rows(root);
      if (root.node && trial.wanted_in_memory.contains(root.node->result())) continue;
      // A length that no team turns out to share is no reason to take whole rows.
      const auto cost = [](const Trial& one) {
        return std::pair(one.wanted_in_memory.size(), !one.root.reduces_columns && one.root.length > one.root.width);
      };
      if (!best || cost(trial) < cost(*best)) best = std::move(trial);
      if (cost(*best) == std::pair(size_t{0}, false)) break;
    }
    for (const int tensor : best.value().wanted_in_memory) keep_in_memory(tensor);
    for (const auto& [tensor, count] : best->copies) placement_.copies[tensor] += count;
    return best->root;
  }

  bool has_ordered_stages() const {
    const auto is_waited_for = [&](const Ref& ref) {
      return is_own(ref.tensor) && !placement_.inlined.contains(ref.tensor);
    };
    const auto waits = [&](int index) {
      const Graph::Node& node = graph_.nodes[index];
      return (node.target && is_waited_for(*node.target)) ||
             std::ranges::any_of(node.inputs, [&](const auto& input) { return is_waited_for(input.second); });
    };
    return must_order_ || std::ranges::any_of(fusion_.nodes, waits) ||
           std::ranges::any_of(fusion_.copies, [&](const auto& copy) { return is_waited_for(copy.first); });
  }

  /// Roots that can take the same rows share a stage, and with it their loads and their arithmetic.
  std::vector<std::vector<Root>> side_by_side(std::vector<Root> roots) {
    std::ranges::stable_sort(roots, std::greater(),
                             [](const Root& root) { return std::pair(root.reduces_columns, root.length); });
    std::vector<std::vector<Root>> groups;
    for (const Root& root : roots) {
      const auto can_join = [&](const std::vector<Root>& group) {
        const Root& first = group.front();
        const bool has_own_rows = root.reduces_columns || (root.node && root.node->kernel == "argsort");
        if (has_own_rows ? root.rows() != first.rows() : product(root.shape) != product(first.shape)) return false;
        std::vector<Root> together = group;
        together.push_back(root);
        return build({together}, 0).has_value();
      };
      const auto group = std::ranges::find_if(groups, can_join);
      (group == groups.end() ? groups.emplace_back() : *group).push_back(root);
    }
    return groups;
  }

  /// Leading axes that all stages have in common, the most first.
  static Dims slab_counts(const std::vector<Root>& roots) {
    int64_t common = 0;
    for (const Root& root : roots) common = std::gcd(common, root.rows());
    std::set<int64_t, std::greater<>> counts;
    for (const Root& root : roots) {
      int64_t leading = 1;
      for (int axis = 0; axis + 1 < std::ssize(root.shape); ++axis)
        counts.insert(std::gcd(common, leading *= root.shape[axis]));
    }
    counts.erase(1);
    return {counts.begin(), std::next(counts.begin(), std::min(counts.size(), kMostSlabCounts))};
  }

  /// Empty if the stages do not work out like this.
  std::optional<Kernel> build(const std::vector<std::vector<Root>>& groups, int64_t slabs) const {
    Kernel kernel{.name = fusion_.name, .batch = fusion_.batch, .workspace_bytes = workspace_bytes_, .slabs = slabs};
    if (slabs > 0) kernel.slab = kernel.indices.add_variable(slabs);
    std::map<int, std::vector<Expander::Touch>> touches;
    for (const std::vector<Root>& group : groups) {
      Stage stage{group.front().rows() / std::max<int64_t>(slabs, 1)};
      const int width = std::ranges::min(group, {}, &Root::width).width;
      Expander expander(graph_, placement_, kernel, stage, group.front().length, width);
      for (const Root& root : group) expand(root, expander);
      const Expander::Obstacles obstacles = expander.obstacles();
      if (!obstacles.wanted_in_memory.empty() || obstacles.needs_single_elements) return std::nullopt;
      for (const Expander::Touch& touch : expander.touches()) touches[touch.storage].push_back(touch);
      kernel.stages.push_back(std::move(stage));
    }
    for (const auto& [storage, its_touches] : touches) {
      if (slabs > 1 && !stays_in_slab(its_touches, product(graph_.tensors[storage].shape), kernel)) return std::nullopt;
    }
    return kernel;
  }

  static bool stays_in_slab(const std::vector<Expander::Touch>& touches, int64_t elements, Kernel& kernel) {
    if (touches.size() == 1 || std::ranges::none_of(touches, &Expander::Touch::writes)) return true;
    return elements % kernel.slabs == 0 && std::ranges::all_of(touches, [&](const Expander::Touch& touch) {
             return kernel.indices.divide(touch.element, elements / kernel.slabs) == kernel.indices.of(kernel.slab);
           });
  }

  const Graph& graph_;
  const Fusion& fusion_;
  Placement placement_;
  std::map<int, Dims> row_lengths_;  // by tensor
  int64_t workspace_bytes_ = 0;
  bool must_order_ = false;
};

}  // namespace

bool can_fuse(const Graph::Node& node) { return node.kernel == "argsort" || registry<Rule>().contains(node.kernel); }

std::shared_ptr<const Kernel> lower(const Graph& graph, const Fusion& fusion) {
  return std::make_shared<Kernel>(Lowering(graph, fusion).run());
}

std::shared_ptr<const Kernel> lower_step(const Step& step) {
  Graph graph;
  Graph::Node node{.kernel = step.kernel, .scalars = step.scalars};
  const Operand& output = step.outputs.at(0);
  const View& rows = step.kernel == "scatter_rows" ? step["src"] : output.view;
  Fusion fusion{step.kernel, {"n_rows", rows.rank() > 1 ? rows.shape.front() : 1}, {0}};
  const auto add = [&](const Operand& operand, int maker) {
    const int tensor = graph.add_tensor(operand.name, operand.view.type, operand.view.shape, maker);
    fusion.operands[tensor] = operand;
    return tensor;
  };
  for (const Operand& input : step.inputs) node.inputs.emplace_back(input.name, graph.whole(add(input, -1)));
  if (step.kernel == "scatter_rows") node.target = graph.whole(add(output, -1));
  node.outputs = {{output.name, add(output, 0)}};
  for (const auto& [name, value] : step.scalars) node.parameters[name] = name;
  graph.nodes = {node};
  return lower(graph, fusion);
}

}  // namespace fusebench::codegen
