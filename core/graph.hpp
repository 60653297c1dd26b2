// A chain at one size: calls of declared kernels, on tensors that have no place in memory yet.
#pragma once

#include <optional>

#include "core/index.hpp"
#include "core/step.hpp"

namespace fusebench {

/// `outer` picks from the elements of `inner`, counted in row-major order. Empty if no strides can say the result.
std::optional<View> compose(const View& outer, const View& inner);

/// A tensor, as a call sees it. Views are no calls, and launch nothing.
struct Ref {
  int tensor = -1;
  /// The first picks from the tensor's elements, and each later one from those of the one before. Never empty.
  std::vector<View> views;

  const Dims& shape() const { return views.back().shape; }
  DType type() const { return views.back().type; }
  int rank() const { return views.back().rank(); }
  int64_t elements() const { return views.back().elements(); }

  /// With one more view, which it folds into the last where it can.
  Ref then(const View& view) const;
  Ref reshaped(const Dims& new_shape) const { return then(View::dense(type(), new_shape)); }
  /// Where it lies, if its tensor lies at `home` and strides can say it.
  std::optional<View> within(View home) const;
  /// Which of its tensor's elements lies at these coordinates.
  Index element(IndexSpace& space, Coordinates at) const;

  bool operator==(const Ref&) const = default;
};

struct Graph {
  struct Tensor {
    std::string name;
    DType type;
    Dims shape;
    int node = -1;     // that makes it; none for an input
    int storage = -1;  // itself, or else the input of which it is a later state
  };

  struct Node {
    std::string kernel;
    std::vector<std::pair<std::string, Ref>> inputs = {};
    std::vector<std::pair<std::string, int>> outputs = {};
    Params scalars = {};
    /// The parameter that each of these scalars is, so that generated code can take it as an argument.
    std::map<std::string, std::string> parameters = {};
    /// For a write into an input: which part. Its one output is then the whole input afterwards.
    std::optional<Ref> target = {};
    bool is_view = false;  // as Step's

    /// Null if it is absent.
    const Ref* find(std::string_view name) const;
    const Ref& operator[](std::string_view name) const { return *find(name); }
    int result() const { return outputs.front().second; }
  };

  std::vector<Tensor> tensors;
  std::vector<Node> nodes;  // each after those that it needs
  std::vector<std::pair<std::string, Ref>> outputs;

  int add_tensor(std::string name, DType type, Dims shape, int node = -1);
  Ref whole(int tensor) const;
  /// Whether it has every element of its tensor, in their order.
  bool is_whole(const Ref& ref) const;
  /// The node as a call on dense tensors.
  Step step_of(const Node& node) const;
  /// For each tensor, the last node that needs it: past the end for an output, and −1 if none does.
  std::vector<int> last_uses() const;
};

}  // namespace fusebench
