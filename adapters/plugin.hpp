// Loads a library that implements include/fusebench/plugin.h. Nothing here needs CUDA.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "cases/op.hpp"
#include "core/step.hpp"
#include "cuda/backend.hpp"

struct fusebench_variant;

namespace fusebench {

/// One of a plug-in's variants.
class PluginKernel {
 public:
  /// Enqueues the work on a stream, and returns the plug-in's status.
  using Launch = std::function<int(void* stream, bool pdl)>;

  /// Throws UsageError for a description that is incomplete, or names no op of ours.
  explicit PluginKernel(const fusebench_variant& description);

  const Op& op() const { return *op_; }
  /// The name under which the CUDA backend must know it.
  std::string kernel() const;
  /// One step of that kernel, with the workspace that it asks for. Building it throws the plug-in's Refusal.
  Variant variant() const;

  /// `base` is the address of offset 0.
  Launch bind(const Step& step, std::byte* base) const;
  /// Does nothing in a build without CUDA.
  void add_planner(cuda::Planners& planners) const;

 private:
  const fusebench_variant* description_;
  const Op* op_;
};

/// The library stays loaded. Throws UsageError, naming the file and the cause.
std::vector<PluginKernel> load_plugin(const std::filesystem::path& path);

}  // namespace fusebench
