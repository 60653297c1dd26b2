#include "cases/chain_file/builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "cases/chain_file/syntax.hpp"
#include "cases/parameter.hpp"
#include "core/kernel_spec.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

/// Each one that strides cannot fold costs a division for each axis.
constexpr size_t kMostStackedViews = 6;

bool may_repeat_elements(const View& view) {
  std::multimap<int64_t, int64_t> size_by_stride;
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] > 1) size_by_stride.emplace(view.stride[axis], view.shape[axis]);
  }
  int64_t reach = 0;
  for (const auto& [stride, size] : size_by_stride) {
    if (stride <= reach) return true;
    reach += stride * (size - 1);
  }
  return false;
}

}  // namespace

void require_usable_shape(const Dims& shape) {
  if (shape.empty() || std::ssize(shape) > kMaxRank)
    throw UsageError(fmt::format("the rank is {}, and the limit is 1 to {} axes", shape.size(), kMaxRank));
  if (std::ranges::min(shape) < 1 || std::ranges::max(shape) > kMaxSize)
    throw UsageError(fmt::format("the shape is {}, but each size must be from 1 to {}", format_dims(shape), kMaxSize));
  if (std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>()) > kMaxElements) {
    throw UsageError(
        fmt::format("the shape {} would need too much memory: a tensor may have at most {} elements; use smaller sizes",
                    format_dims(shape), kMaxElements));
  }
}

Ref GraphBuilder::add_input(const std::string& name, DType type, const Dims& shape, std::optional<Range> range) {
  require_usable_shape(shape);
  const int tensor = graph.add_tensor(name, type, shape);
  if (range) ranges_[tensor] = {*range, {tensor}};
  return graph.whole(tensor);
}

void GraphBuilder::check(Graph::Node& node) const {
  if (std::ssize(graph.nodes) == kMostNodes)
    throw UsageError(fmt::format("the chain is past the limit of {} nodes", kMostNodes));
  Step step = graph.step_of(node);
  check_step(*find_kernel(node.kernel), step);
  node.scalars = step.scalars;
}

void GraphBuilder::pass_on_range(const Graph::Node& node) {
  if (graph.tensors[node.result()].type != DType::i32) return;
  std::vector<int> sources;
  for (const auto& [name, ref] : node.inputs) {
    if (name != "index") sources.push_back(ref.tensor);
  }
  if (node.target) sources.push_back(node.target->tensor);
  Indices all{{kMaxSize, -kMaxSize}, {}};
  for (const int source : sources) {
    const auto own = ranges_.find(source);
    if (own == ranges_.end()) return;
    all.range = {std::min(all.range.low, own->second.range.low), std::max(all.range.high, own->second.range.high)};
    all.inputs.insert(own->second.inputs.begin(), own->second.inputs.end());
  }
  ranges_[node.result()] = all;
}

std::vector<Ref> GraphBuilder::add(Graph::Node node, const std::vector<Operand>& results) {
  std::vector<Ref> refs;
  for (const auto& [name, view] : results) {
    require_usable_shape(view.shape);
    const int tensor = graph.add_tensor(label, view.type, view.shape, static_cast<int>(graph.nodes.size()));
    node.outputs.emplace_back(name, tensor);
    refs.push_back(graph.whole(tensor));
  }
  for (auto& [name, ref] : node.inputs) ref = current(ref);
  check(node);
  pass_on_range(node);
  graph.nodes.push_back(std::move(node));
  return refs;
}

Ref GraphBuilder::add_write(Graph::Node node, const Ref& target) {
  if (!is_input(target.tensor)) throw UsageError("the destination must be an input, such as a cache, or a view of one");
  if (target.views.size() > 1 || may_repeat_elements(target.views[0]))
    throw UsageError("the destination must be a plain strided view, with no element in it twice");
  const Graph::Tensor input = graph.tensors[graph.tensors[target.tensor].storage];
  for (auto& [name, ref] : node.inputs) {
    // Threads would otherwise read what others have overwritten.
    if (graph.tensors[ref.tensor].storage == input.storage) ref = copy_of(ref);
    ref = current(ref);
  }
  node.target = current(target);
  const int after = graph.add_tensor(input.name, input.type, input.shape, static_cast<int>(graph.nodes.size()));
  graph.tensors[after].storage = input.storage;
  node.outputs = {{"dst", after}};
  check(node);
  pass_on_range(node);
  graph.nodes.push_back(std::move(node));
  latest_[input.storage] = after;
  return current(target);
}

Ref GraphBuilder::viewed(const Ref& source, const View& view) {
  return (source.views.size() < kMostStackedViews ? source : copy_of(source)).then(view);
}

Ref GraphBuilder::current(Ref ref) const {
  if (const auto latest = latest_.find(graph.tensors[ref.tensor].storage); latest != latest_.end())
    ref.tensor = latest->second;
  return ref;
}

void GraphBuilder::require_indices(const Ref& index, int64_t rows, bool must_be_distinct) {
  if (index.type() != DType::i32)
    throw UsageError(fmt::format("an index must have the type i32, not {}", name_of(index.type())));
  const auto known = ranges_.find(current(index).tensor);
  if (known == ranges_.end())
    throw UsageError("an index must have a known range: take it from an i32 input, top_k or argsort");
  const auto [low, high] = known->second.range;
  if (low < 0 || high >= rows) {
    throw UsageError(fmt::format("the index range of '{}', {} to {}, leaves its table, whose rows are 0 to {}",
                                 graph.tensors[index.tensor].name, low, high, rows - 1));
  }
  for (const int input : known->second.inputs) {
    IndexUse& use = index_uses.try_emplace(input, IndexUse{rows}).first->second;
    use = {std::min(use.rows, rows), use.must_be_distinct || must_be_distinct};
  }
}

void GraphBuilder::prune() {
  std::vector<bool> is_needed(graph.nodes.size());
  const auto need = [&](const Ref& ref) {
    if (const int node = graph.tensors[ref.tensor].node; node >= 0) is_needed[node] = true;
  };
  for (const auto& [name, ref] : graph.outputs) need(ref);
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    if (!is_needed[index]) continue;
    for (const auto& [name, ref] : graph.nodes[index].inputs) need(ref);
    if (const std::optional<Ref>& target = graph.nodes[index].target) need(*target);
  }
  std::vector<Graph::Node> kept;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    if (!is_needed[index]) continue;
    for (const auto& [name, tensor] : graph.nodes[index].outputs)
      graph.tensors[tensor].node = static_cast<int>(kept.size());
    kept.push_back(std::move(graph.nodes[index]));
  }
  graph.nodes = std::move(kept);
}

}  // namespace fusebench
