#include "bench/outside/ggml/recording.hpp"

#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "bench/outside/ggml/node_chain.hpp"
#include "core/errors.hpp"
#include "core/stopwatch.hpp"

namespace fusebench::ggml {
namespace {

using Nodes = std::vector<ggml_tensor*>;

/// ggml's CUDA backend runs a graph directly once, captures it the second time, and replays it from then on.
constexpr int kWarmUps = 2;

/// A check is eager and has no prelude. It must see the very first run.
bool is_timed_on_gpu(ggml_backend_t backend, const Program& program) {
  return (program.mode == Mode::graph || !program.prelude.empty()) &&
         ggml_backend_dev_type(ggml_backend_get_device(backend)) != GGML_BACKEND_DEVICE_TYPE_CPU;
}

void append(Nodes& nodes, std::span<ggml_tensor* const> more) { nodes.insert(nodes.end(), more.begin(), more.end()); }

/// ggml's Vulkan backend lets nodes overlap unless they share memory, so repeats on separate buffers would run at
/// once. The node after each final result therefore names that result in a source slot that no op reads.
void keep_in_order(const Nodes& nodes) {
  std::set<const ggml_tensor*> consumed;
  for (const ggml_tensor* node : nodes) {
    for (const ggml_tensor* source : node->src) {
      while (source != nullptr && (source->op == GGML_OP_VIEW || source->op == GGML_OP_RESHAPE))
        source = source->src[0];
      if (source != node) consumed.insert(source);
    }
  }
  for (size_t i = 1; i < nodes.size(); ++i) {
    if (!consumed.contains(nodes[i - 1])) nodes[i]->src[GGML_MAX_SRC - 1] = nodes[i - 1];
  }
}

class GraphRecording final : public Recording {
 public:
  GraphRecording(std::shared_ptr<ggml_backend> backend, const Program& program, Buffer& memory)
      : backend_(std::move(backend)),
        warm_ups_(is_timed_on_gpu(backend_.get(), program) ? kWarmUps : 0),
        tensors_(new_context(NodeChain::kTensorsPerStep *
                             (program.prelude.size() + program.steps.size() * program.bases.size() + 1))) {
    const NodeChain prelude(tensors_.get(), program.prelude);
    std::vector<NodeChain> passes;
    std::map<int64_t, size_t> set_of_base;
    for (const int64_t base : program.bases) {
      passes.emplace_back(tensors_.get(), program.steps);
      set_of_base.emplace(base, set_of_base.size());
    }

    // Each set of buffers has scratch of its own, or a cold run would find its results in the cache.
    const int64_t set_bytes = passes.front().scratch_bytes();
    const int64_t sets_bytes = set_bytes * static_cast<int64_t>(set_of_base.size());
    scratch_ = std::make_unique<Buffer>(ggml_backend_get_default_buffer_type(backend_.get()),
                                        sets_bytes + prelude.scratch_bytes(), Place::device);
    scratch_->fill(0xff);  // NaN, so that an element which ggml leaves unwritten shows
    prelude.attach(memory, 0, *scratch_, sets_bytes);

    Nodes before, after;
    std::vector<Nodes> timed(program.mode == Mode::graph ? 1 : passes.size());
    std::set<int64_t> copied;
    for (size_t i = 0; i < passes.size(); ++i) {
      const int64_t base = program.bases[i];
      passes[i].attach(memory, base, *scratch_, set_bytes * static_cast<int64_t>(set_of_base[base]));
      append(timed[i % timed.size()], passes[i].nodes());
      if (!copied.insert(base).second) continue;
      append(before, passes[i].copies_in());
      append(after, passes[i].copies_out());
    }
    append(before, prelude.copies_in());
    append(before, prelude.nodes());
    attach_views();

    before_ = new_graph(before);
    after_ = new_graph(after);
    for (const Nodes& nodes : timed) {
      keep_in_order(nodes);
      timed_.push_back(new_graph(nodes));
    }
  }

  std::optional<int64_t> launches() const override { return std::nullopt; }

  double replay() override {
    for (; warm_ups_ > 0; --warm_ups_) run();
    return run();
  }

 private:
  double run() {
    compute(before_);
    const Stopwatch stopwatch;
    for (ggml_cgraph* graph : timed_) compute(graph);
    const double seconds = stopwatch.seconds();
    compute(after_);
    return seconds;
  }

  void attach_views() {
    for (ggml_tensor* tensor = ggml_get_first_tensor(tensors_.get()); tensor != nullptr;
         tensor = ggml_get_next_tensor(tensors_.get(), tensor)) {
      if (tensor->view_src != nullptr && ggml_backend_view_init(tensor) != GGML_STATUS_SUCCESS) {
        throw DeviceError("ggml could not place a view in its buffer");
      }
    }
  }

  ggml_cgraph* new_graph(const Nodes& nodes) {
    if (nodes.empty()) return nullptr;
    const size_t capacity = nodes.size() * (1 + GGML_MAX_SRC);
    graphs_.push_back(new_context(0, ggml_graph_overhead_custom(capacity, false)));
    ggml_cgraph* graph = ggml_new_graph_custom(graphs_.back().get(), capacity, false);
    for (ggml_tensor* node : nodes) ggml_build_forward_expand(graph, node);
    return graph;
  }

  void compute(ggml_cgraph* graph) {
    if (graph == nullptr) return;
    const ggml_status status = ggml_backend_graph_compute(backend_.get(), graph);
    if (status != GGML_STATUS_SUCCESS) throw DeviceError(ggml_status_to_string(status));
  }

  std::shared_ptr<ggml_backend> backend_;
  int warm_ups_;
  ggml_context_ptr tensors_;
  std::vector<ggml_context_ptr> graphs_;
  std::unique_ptr<Buffer> scratch_;
  ggml_cgraph* before_ = nullptr;
  std::vector<ggml_cgraph*> timed_;
  ggml_cgraph* after_ = nullptr;
};

}  // namespace

std::unique_ptr<Recording> record_graphs(std::shared_ptr<ggml_backend> backend, const Program& program,
                                         Buffer& memory) {
  return std::make_unique<GraphRecording>(std::move(backend), program, memory);
}

}  // namespace fusebench::ggml
