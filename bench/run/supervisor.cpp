#include "bench/run/supervisor.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <csignal>
#include <deque>
#include <memory>
#include <utility>

#include "bench/results/result_file.hpp"
#include "bench/run/worker.hpp"
#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

using Kind = Worker::Kind;

constexpr int kPollMilliseconds = 50;
volatile std::sig_atomic_t interrupted = 0;

void catch_stop_signals() {
  for (const int signal : stop_signals()) {
    const bool was_ignored = std::signal(signal, [](int) { interrupted = 1; }) == SIG_IGN;
    if (was_ignored && signal == SIGHUP) std::signal(signal, SIG_IGN);  // under nohup
  }
}

/// Tasks that run in order on one worker, and on its successors.
class Queue {
 public:
  std::vector<const Task*> tasks;
  std::deque<Results> finished;

  /// The pipe to watch, or -1 once nothing is left to run.
  int start(int sharers) {
    if (next_ == tasks.size()) return -1;
    if (!worker_)
      worker_ =
          std::make_unique<Worker>(std::span(tasks).subspan(next_), crashes_, tasks[next_]->shares_cores ? sharers : 1);
    return worker_->pipe();
  }

  void receive() {
    for (const Worker::Message& message : worker_->receive()) take(message);
  }

  void enforce(double timeout_seconds) {
    if (last_.kind != Kind::running || silence_.seconds() <= timeout_seconds) return;
    take({Kind::device_error, fmt::format("hung: no answer in {} s (--timeout allows more)", timeout_seconds)});
  }

  void wait() {
    if (worker_) worker_->wait();
  }

 private:
  void take(Worker::Message message) {
    silence_ = {};
    if (message.kind == Kind::usage_error) throw UsageError(message.text);
    if (message.kind == Kind::unavailable) throw Unavailable(message.text);
    if (message.kind == Kind::running || message.kind == Kind::resting) {
      last_ = std::move(message);
      return;
    }
    const std::vector<std::string> announced = split(std::exchange(last_, {Kind::resting, ""}).text, '\n');
    const std::string& suspect = announced.front();
    const bool crashed = message.kind == Kind::device_error;
    if (crashed && !announced.back().empty()) message.text.insert(0, announced.back() + ": ");
    if (crashed) worker_.reset();
    if (crashed && !suspect.empty() && crashes_.emplace(suspect, message.text).second) return;
    finished.push_back(crashed ? tasks[next_]->abandon(message.text)
                               : parse_results(message.text, "the worker's rows"));
    crashes_.clear();
    ++next_;
  }

  std::unique_ptr<Worker> worker_;
  size_t next_ = 0;
  Crashes crashes_;
  Worker::Message last_{Kind::resting, ""};
  Stopwatch silence_;
};

}  // namespace

bool supervise(const std::vector<Task>& tasks, double timeout_seconds,
               const std::function<void(size_t, Results)>& on_done, const std::function<void()>& while_waiting) {
  catch_stop_signals();
  std::map<int, Queue> queues;
  for (const Task& task : tasks) queues[task.worker].tasks.push_back(&task);
  for (size_t next = 0; next < tasks.size();) {
    if (interrupted) return false;
    if (std::deque<Results>& finished = queues[tasks[next].worker].finished; !finished.empty()) {
      on_done(next++, std::move(finished.front()));
      finished.pop_front();
      continue;
    }
    if (while_waiting) while_waiting();
    std::vector<pollfd> pipes;
    pipes.reserve(queues.size());
    for (auto& [number, queue] : queues) pipes.push_back({queue.start(static_cast<int>(queues.size())), POLLIN, 0});
    if (poll(pipes.data(), pipes.size(), kPollMilliseconds) < 0) continue;
    auto pipe = pipes.begin();
    for (auto& [number, queue] : queues) (pipe++)->revents != 0 ? queue.receive() : queue.enforce(timeout_seconds);
  }
  for (auto& [number, queue] : queues) queue.wait();
  return true;
}

}  // namespace fusebench
