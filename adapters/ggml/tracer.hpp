// Finds out what ggml launches for a chain. Watching changes its timing, so this runs in a process that does nothing
// else.
#pragma once

#include "adapters/ggml/scheduled_graph.hpp"
#include "core/backend.hpp"
#include "cuda/activity.hpp"

namespace fusebench::ggml {

class Tracer {
 public:
  explicit Tracer(ggml_backend_device* device);

  /// Runs the steps once, on zeros. Throws Refusal.
  KernelTrace trace(const Backends& backends, std::vector<Step> steps);

 private:
  std::vector<std::string> kernels_during(const std::function<void()>& work);

  bool is_vulkan_;
  std::unique_ptr<cuda::ActivityTrace> activity_;
};

}  // namespace fusebench::ggml
