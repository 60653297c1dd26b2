#include "core/graph.hpp"

#include <algorithm>

namespace fusebench {

std::optional<View> compose(const View& outer, const View& inner) {
  if (outer.shape == inner.shape && outer.offset == 0 && outer.is_dense()) return inner;
  IndexSpace space;
  Coordinates at;
  for (const int64_t size : outer.shape) at.push_back(space.of(space.add_variable(size)));
  const Index offset = space.offset_in(inner, space.unflatten(space.offset_in(outer, at), inner.shape));

  View result{inner.type, offset.constant * size_of(inner.type), outer.shape, Dims(outer.rank())};
  for (const auto& [atom, factor] : offset.factors) {
    if (atom >= outer.rank()) return std::nullopt;
    result.stride[atom] = factor;
  }
  // Kernels look for packed rows by their strides, even along an axis of one element.
  for (int axis = result.rank(); axis-- > 0;) {
    if (result.shape[axis] > 1) continue;
    result.stride[axis] = axis + 1 == result.rank() ? 1 : result.stride[axis + 1] * result.shape[axis + 1];
  }
  return result;
}

Ref Ref::then(const View& view) const {
  Ref result = *this;
  if (const std::optional<View> folded = compose(view, views.back())) {
    result.views.back() = *folded;
  } else {
    result.views.push_back(view);
  }
  return result;
}

std::optional<View> Ref::within(View home) const {
  for (const View& view : views) {
    std::optional<View> next = compose(view, home);
    if (!next) return std::nullopt;
    home = std::move(*next);
  }
  return home;
}

Index Ref::element(IndexSpace& space, Coordinates at) const {
  for (size_t view = views.size() - 1; view > 0; --view)
    at = space.unflatten(space.offset_in(views[view], at), views[view - 1].shape);
  return space.offset_in(views.front(), at);
}

const Ref* Graph::Node::find(std::string_view name) const {
  const auto found = std::ranges::find(inputs, name, &std::pair<std::string, Ref>::first);
  return found == inputs.end() ? nullptr : &found->second;
}

int Graph::add_tensor(std::string name, DType type, Dims shape, int node) {
  const auto id = static_cast<int>(tensors.size());
  tensors.push_back({std::move(name), type, std::move(shape), node, id});
  return id;
}

Ref Graph::whole(int tensor) const { return {tensor, {View::dense(tensors[tensor].type, tensors[tensor].shape)}}; }

bool Graph::is_whole(const Ref& ref) const {
  return ref.views.size() == 1 && ref.views[0].is_dense() && ref.elements() == product(tensors[ref.tensor].shape);
}

Step Graph::step_of(const Node& node) const {
  Step step{node.kernel, {}, {}, node.scalars};
  for (const auto& [name, ref] : node.inputs) step.inputs.push_back({name, View::dense(ref.type(), ref.shape())});
  for (const auto& [name, tensor] : node.outputs)
    step.outputs.push_back({name, View::dense(tensors[tensor].type, node.target.value_or(whole(tensor)).shape())});
  return step;
}

std::vector<int> Graph::last_uses() const {
  std::vector<int> last(tensors.size(), -1);
  int index = 0;
  for (const Node& node : nodes) {
    for (const auto& [name, ref] : node.inputs) last[ref.tensor] = index;
    if (node.target) last[node.target->tensor] = index;
    ++index;
  }
  for (const auto& [name, ref] : outputs) last[ref.tensor] = index;
  return last;
}

}  // namespace fusebench
