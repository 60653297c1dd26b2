#include "adapters/ggml/recording.hpp"

#include "core/stopwatch.hpp"

namespace fusebench::ggml {
namespace {

class GraphRecording final : public Recording {
 public:
  GraphRecording(const Backends& backends, const Program& program, Buffer& memory, cuda::ActivityTrace* graph_times)
      : graphs_(ProgramGraphs::make(backends, program, memory)),
        mode_(program.mode),
        graph_times_(mode_ == Mode::graph ? graph_times : nullptr) {}

  std::optional<int64_t> launches() const override { return std::nullopt; }

  std::optional<std::string> timing_method() const override {
    if (has_device_time_) return "device timestamps, one ggml graph of repeats";
    return mode_ == Mode::graph ? "host clock, one ggml graph of repeats" : "host clock, one ggml graph a chain";
  }

  double replay() override {
    graphs_->prepare();
    if (graph_times_ != nullptr) graph_times_->take();
    const Stopwatch stopwatch;
    graphs_->run();
    const double seconds = stopwatch.seconds();
    const std::vector<cuda::Activity> launched = graph_times_ ? graph_times_->take() : std::vector<cuda::Activity>();
    graphs_->copy_results();
    // ggml declines to capture some graphs, and then launches their kernels one by one.
    has_device_time_ = launched.size() == 1 && launched[0].seconds > 0;
    return has_device_time_ ? launched[0].seconds : seconds;
  }

 private:
  std::unique_ptr<ProgramGraphs> graphs_;
  Mode mode_;
  cuda::ActivityTrace* graph_times_;
  bool has_device_time_ = false;
};

}  // namespace

std::unique_ptr<Recording> record_graphs(const Backends& backends, const Program& program, Buffer& memory,
                                         cuda::ActivityTrace* graph_times) {
  return std::make_unique<GraphRecording>(backends, program, memory, graph_times);
}

}  // namespace fusebench::ggml
