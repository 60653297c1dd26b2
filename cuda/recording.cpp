#include "cuda/recording.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "cuda/activity.hpp"

namespace fusebench::cuda {
namespace {

using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using Executable = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

/// torch.compile compiles in the first call, and may still tune in the second.
constexpr int kWarmUps = 2;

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

/// A fault on the device outranks whatever outside code made of it, since nothing more can run.
void run_now(std::span<const Launch> launches, cudaStream_t stream, bool pdl, bool is_user_code) {
  if (launches.empty()) return;
  // A user's kernel pays for its work wherever it put it.
  const auto wait = [&] {
    check(is_user_code ? cudaDeviceSynchronize() : cudaStreamSynchronize(stream), "run the kernels");
  };
  try {
    issue(launches, stream, pdl);
  } catch (const std::exception&) {
    wait();
    throw;
  }
  wait();
}

/// Counts graph nodes, so that an outside kernel's launches are seen too.
int64_t count_launches(const Plan& pass, cudaStream_t stream) {
  const auto nodes_of = [&](std::span<const Launch> launches) {
    size_t nodes = 0;
    if (!launches.empty())
      check(cudaGraphGetNodes(capture(stream, [&] { issue(launches, stream, false); }).get(), nullptr, &nodes),
            "count a graph's nodes");
    return static_cast<int64_t>(nodes);
  };
  nodes_of(pass.before);  // the pass needs what that sets up
  return nodes_of(pass.launches);
}

void rehearse(const Plan& pass, cudaStream_t stream) {
  const auto stages = {&pass.before, &pass.launches, &pass.after};
  for (int call = 0; call < kWarmUps; ++call) {
    for (const std::vector<Launch>* stage : stages) run_now(*stage, stream, false, true);
  }
  pass.rehearsal->is_done = true;
  try {
    capture(stream, [&] {
      for (const std::vector<Launch>* stage : stages) issue(*stage, stream, false);
    });
  } catch (const std::runtime_error& error) {
    pass.rehearsal->graph_obstacle = "it cannot be captured into a graph: " + split(error.what(), '\n').front();
    cudaGetLastError();
    check(cudaDeviceSynchronize(), "run the kernels");
  }
}

/// Under capture, nothing that is given to the stream runs, nor anything that forks from it by an event. So whatever
/// does run has gone astray, and no timer on the stream would see it.
void require_work_on_stream(const Schedule& schedule, cudaStream_t stream) {
  const auto capture_all = [&] {
    const int64_t launches = count_launches(schedule.first, stream);
    // Twice over, since a first launch is never told of PDL.
    capture(stream, [&] {
      issue(schedule.timed, stream, false);
      for (const Launch& launch : schedule.timed) launch(stream, schedule.pdl);
    });
    check(cudaDeviceSynchronize(), "run the kernels");
    return launches;
  };
  const int64_t launches = capture_all();  // a first call may set things up
  if (const std::optional<std::string> stray = first_activity_during(capture_all)) {
    throw Misconduct(fmt::format("its work is on another stream than the one it was given: {}", *stray));
  }
  if (launches == 0) throw Misconduct("it puts no work on the stream that it was given; is it on another stream?");
}

class GraphRecording final : public Recording {
 public:
  GraphRecording(Schedule planned, cudaStream_t stream)
      : schedule_(std::move(planned)), stream_(stream), launches_(count_launches(schedule_.first, stream)) {
    // The events are nodes of the graph, which leaves the cost of launching it outside the time.
    const Graph graph = capture(stream, [&] {
      issue(schedule_.before, stream, false);
      issue(schedule_.prelude, stream, false);
      check(cudaEventRecordWithFlags(start_.get(), stream, cudaEventRecordExternal), "record an event");
      issue(schedule_.timed, stream, schedule_.pdl);
      check(cudaEventRecordWithFlags(stop_.get(), stream, cudaEventRecordExternal), "record an event");
      issue(schedule_.after, stream, false);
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
  Schedule schedule_;  // outside code may own memory that the graph uses
  cudaStream_t stream_;
  int64_t launches_;
  Event start_ = make_event();
  Event stop_ = make_event();
  Executable executable_;
};

std::optional<std::string> obstacle_in(const Plan& pass) {
  return pass.rehearsal ? pass.rehearsal->graph_obstacle : std::nullopt;
}

class EagerRecording final : public Recording {
 public:
  EagerRecording(Schedule schedule, cudaStream_t stream) : schedule_(std::move(schedule)), stream_(stream) {
    if (!obstacle_in(schedule_.first)) launches_ = count_launches(schedule_.first, stream);
  }

  std::optional<int64_t> launches() const override { return launches_; }
  std::optional<std::string> graph_obstacle() const override { return obstacle_in(schedule_.first); }

  double replay() override {
    run(schedule_.before, false), run(schedule_.prelude, false);
    const Stopwatch stopwatch;
    run(schedule_.timed, schedule_.pdl);
    const double seconds = stopwatch.seconds();
    run(schedule_.after, false);
    return seconds;
  }

 private:
  void run(std::span<const Launch> launches, bool pdl) {
    run_now(launches, stream_, pdl, schedule_.first.has_user_code);
  }

  Schedule schedule_;
  cudaStream_t stream_;
  std::optional<int64_t> launches_;
};

}  // namespace

std::unique_ptr<Recording> record(Schedule schedule, Mode mode, cudaStream_t stream) {
  const Plan& first = schedule.first;
  if (first.rehearsal && !first.rehearsal->is_done) rehearse(first, stream);
  const std::optional<std::string> obstacle = obstacle_in(first);
  if (obstacle && mode == Mode::graph) throw OutsideDomain(*obstacle);
  // Once for each check, not for each of the timer's many recordings.
  const bool is_lone_pass = first.launches.size() == schedule.timed.size() && schedule.prelude.empty();
  if (first.has_user_code && is_lone_pass && mode == Mode::eager && !obstacle) require_work_on_stream(schedule, stream);
  if (mode == Mode::graph) return std::make_unique<GraphRecording>(std::move(schedule), stream);
  return std::make_unique<EagerRecording>(std::move(schedule), stream);
}

}  // namespace fusebench::cuda
