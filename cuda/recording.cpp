#include "cuda/recording.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "cuda/activity.hpp"

namespace fusebench::cuda {
namespace {

using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using Executable = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "create an event");
  return Event(event);
}

/// The first launch never starts early: it would overlap the clock's start.
void issue(std::span<const Launch> launches, cudaStream_t stream, bool pdl) {
  for (const Launch& launch : launches) launch(stream, pdl && &launch != launches.data());
}

Graph capture(cudaStream_t stream, const std::function<void()>& work) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "start a graph");
  cudaGraph_t graph = nullptr;
  try {
    work();
  } catch (...) {
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
    throw;
  }
  check(cudaStreamEndCapture(stream, &graph), "finish a graph");
  return Graph(graph);
}

/// Counts graph nodes, so that an outside kernel's launches are seen too.
int64_t count_launches(const Schedule& schedule, cudaStream_t stream) {
  const Graph graph =
      capture(stream, [&] { issue(std::span(schedule.timed).first(schedule.first_pass), stream, false); });
  size_t nodes = 0;
  check(cudaGraphGetNodes(graph.get(), nullptr, &nodes), "count a graph's nodes");
  return static_cast<int64_t>(nodes);
}

/// Under capture, nothing that is given to the stream runs, nor anything that forks from it by an event. So whatever
/// does run has gone astray, and no timer on the stream would see it.
void require_work_on_stream(const Schedule& schedule, cudaStream_t stream) {
  const auto rehearse = [&] {
    const int64_t launches = count_launches(schedule, stream);
    // Twice over, since a first launch is never told of PDL.
    capture(stream, [&] {
      issue(schedule.timed, stream, false);
      for (const Launch& launch : schedule.timed) launch(stream, schedule.pdl);
    });
    check(cudaDeviceSynchronize(), "run the kernels");
    return launches;
  };
  const int64_t launches = rehearse();  // a first call may set things up
  if (const std::optional<std::string> stray = first_activity_during(rehearse)) {
    throw Misconduct(fmt::format("its work is on another stream than the one it was given: {}", *stray));
  }
  if (launches == 0) throw Misconduct("it puts no work on the stream that it was given; is it on another stream?");
}

class GraphRecording final : public Recording {
 public:
  GraphRecording(const Schedule& schedule, cudaStream_t stream)
      : stream_(stream), launches_(count_launches(schedule, stream)) {
    // The events are nodes of the graph, which leaves the cost of launching it outside the time.
    const Graph graph = capture(stream, [&] {
      issue(schedule.prelude, stream, false);
      check(cudaEventRecordWithFlags(start_.get(), stream, cudaEventRecordExternal), "record an event");
      issue(schedule.timed, stream, schedule.pdl);
      check(cudaEventRecordWithFlags(stop_.get(), stream, cudaEventRecordExternal), "record an event");
    });
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiateWithFlags(&executable, graph.get(), 0), "instantiate a graph");
    executable_.reset(executable);
    check(cudaGraphUpload(executable, stream), "upload a graph");
  }

  std::optional<int64_t> launches() const override { return launches_; }

  double replay() override {
    check(cudaGraphLaunch(executable_.get(), stream_), "launch a graph");
    check(cudaStreamSynchronize(stream_), "run the kernels");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "read the timer");
    return milliseconds * 1e-3;
  }

 private:
  cudaStream_t stream_;
  int64_t launches_;
  Event start_ = make_event();
  Event stop_ = make_event();
  Executable executable_;
};

class EagerRecording final : public Recording {
 public:
  EagerRecording(Schedule schedule, cudaStream_t stream)
      : schedule_(std::move(schedule)), stream_(stream), launches_(count_launches(schedule_, stream)) {}

  std::optional<int64_t> launches() const override { return launches_; }

  double replay() override {
    if (!schedule_.prelude.empty()) run(schedule_.prelude, false);
    const Stopwatch stopwatch;
    run(schedule_.timed, schedule_.pdl);
    return stopwatch.seconds();
  }

 private:
  void run(std::span<const Launch> launches, bool pdl) {
    issue(launches, stream_, pdl);
    // A plug-in pays for its work wherever it put it.
    check(schedule_.has_outside_code ? cudaDeviceSynchronize() : cudaStreamSynchronize(stream_), "run the kernels");
  }

  Schedule schedule_;
  cudaStream_t stream_;
  int64_t launches_;
};

}  // namespace

std::unique_ptr<Recording> record(Schedule schedule, Mode mode, cudaStream_t stream) {
  // Once for each check, not for each of the timer's many recordings.
  const bool is_lone_pass = schedule.first_pass == schedule.timed.size() && schedule.prelude.empty();
  if (schedule.has_outside_code && is_lone_pass && mode == Mode::eager) require_work_on_stream(schedule, stream);
  if (mode == Mode::graph) return std::make_unique<GraphRecording>(schedule, stream);
  return std::make_unique<EagerRecording>(std::move(schedule), stream);
}

}  // namespace fusebench::cuda
