#pragma once

#include <string>
#include <vector>

#include "cases/problem.hpp"

namespace fusebench {

/// A variant's steps for one problem, and the scratch memory between them.
class Chain {
 public:
  /// Throws OutsideDomain, with the reason, where the variant does not apply.
  Chain(const Problem& problem, const Variant& variant, std::string backend = {});

  /// That it is meant for. Only a rendering of upstream's launches differs between them.
  const std::string& backend() const { return backend_; }

  const std::vector<Step>& steps() const { return steps_; }
  std::vector<Step>& steps() { return steps_; }
  const std::vector<View>& scratch_views() const { return scratch_; }
  /// Of the problem and the scratch together.
  const Arena& arena() const { return arena_; }
  int64_t memory_bytes() const { return arena_.size(); }
  bool visits_host() const;

  View scratch(Dims shape, DType type = DType::f32);
  /// Scratch whose shape only the kernel knows, so it is guarded as widely as any tensor.
  View workspace(int64_t bytes);
  /// Checks the step against its kernel's declaration, and generates code for it if no built-in kernel takes it.
  void add(Step step);

  /// An element-wise step over no, one or two inputs. Returns `dst`.
  View map_into(const View& dst, std::string kernel, const std::vector<View>& inputs, Params scalars = {});
  /// The same, into new f32 scratch of the first input's shape.
  View map(std::string kernel, const std::vector<View>& inputs, Params scalars = {});
  View scale(const View& input, double factor, double bias = 0);

 private:
  std::string backend_;
  Arena arena_;
  std::vector<Step> steps_;
  std::vector<View> scratch_;
};

/// The variant that is one launch of `kernel`.
Variant single_launch(std::string name, Role role, std::string kernel, std::vector<std::string> scalars = {});

/// Drops these inputs and outputs from a step.
Step without(Step step, std::initializer_list<std::string_view> names);

}  // namespace fusebench
