#include "adapters/ggml/scheduled_graph.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"

namespace fusebench::ggml {

Backends::Backends(ggml_backend_device* device, int threads) : device_(device) {
  for (ggml_backend_device* one : {device, loaded_devices().back()}) {
    ggml_backend* backend = api().start(one, threads);
    if (backend == nullptr) throw Unavailable(std::string("ggml could not start ") + api().device_name(one));
    started_.emplace_back(backend, api().stop);
    if (api().is_cpu(one)) break;
  }
}

std::vector<ggml_backend*> Backends::all() const {
  std::vector<ggml_backend*> backends(started_.size());
  std::ranges::transform(started_, backends.begin(), [](const auto& backend) { return backend.get(); });
  return backends;
}

ScheduledGraph::ScheduledGraph(Backends backends, std::span<ggml_tensor* const> nodes)
    : backends_(std::move(backends)),
      size_((nodes.size() + 1) * (1 + api().sources)),
      context_(0, size_),
      graph_(api().new_graph(context_.get(), size_)),
      scheduler_(nullptr, api().free_scheduler) {
  for (ggml_tensor* node : nodes) api().expand(graph_, node);
}

void ScheduledGraph::schedule() {
  if (nodes().empty()) return;
  // A scheduler reserves tens of kilobytes for each tensor that it is told of.
  size_t tensors = 0;
  for (const ggml_tensor* node : nodes())
    tensors += 1 + api().sources - std::count(fields(node).src, fields(node).src + api().sources, nullptr);
  std::vector<ggml_backend*> backends = backends_.all();
  scheduler_.reset(api().new_scheduler(backends.data(), static_cast<int>(backends.size()), tensors));
  for (ggml_tensor* node : nodes()) api().assign(scheduler_.get(), node, backends.front());
  if (!api().schedule(scheduler_.get(), graph_)) throw Refusal("ggml's scheduler cannot allocate the graph");
}

void ScheduledGraph::compute() {
  if (const char* failure = scheduler_ ? api().compute(scheduler_.get(), graph_) : nullptr) throw DeviceError(failure);
}

Nodes computing(std::span<ggml_tensor* const> nodes) {
  Nodes kept(nodes.begin(), nodes.end());
  std::erase_if(kept, [](const ggml_tensor* node) { return is_view_op(fields(node).op); });
  return kept;
}

}  // namespace fusebench::ggml
