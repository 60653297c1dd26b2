// A graph that runs as llama.cpp's do: through ggml's scheduler, which lets the backend optimise it.
#pragma once

#include <span>

#include "adapters/ggml/library.hpp"

namespace fusebench::ggml {

using Nodes = std::vector<ggml_tensor*>;

/// A started device, and the CPU that every scheduler needs beside it.
class Backends {
 public:
  Backends(ggml_backend_device* device, int threads);

  ggml_backend_device* device() const { return device_; }
  std::vector<ggml_backend*> all() const;

 private:
  ggml_backend_device* device_;
  std::vector<std::shared_ptr<ggml_backend>> started_;
};

class ScheduledGraph {
 public:
  /// These nodes in this order, each after the views that it reads.
  ScheduledGraph(Backends backends, std::span<ggml_tensor* const> nodes);

  /// In the order in which they will run. The scheduler works on this very list.
  std::span<ggml_tensor*> nodes() const { return {api().nodes(graph_), static_cast<size_t>(api().node_count(graph_))}; }
  /// The backend may reorder the nodes, and then ggml's allocator places the tensors that have no address.
  void schedule();
  /// Returns when it is done.
  void compute();

 private:
  Backends backends_;
  size_t size_;
  Context context_;
  ggml_cgraph* graph_;
  std::unique_ptr<ggml_backend_sched, void (*)(ggml_backend_sched*)> scheduler_;
};

/// Those that are no views.
Nodes computing(std::span<ggml_tensor* const> nodes);

}  // namespace fusebench::ggml
