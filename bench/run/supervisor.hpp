#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "bench/results/results.hpp"

namespace fusebench {

/// The worker's end of the line to its parent.
class Watchdog {
 public:
  explicit Watchdog(int pipe) : pipe_(pipe) {}

  /// Restarts the timeout, and names the variant to blame for a crash: none, if empty. The reason for such a crash
  /// starts with `circumstance`.
  void running(const std::string& variant, const std::string& circumstance = {}) const;
  /// Stops the timeout, for work on the host that is slow but cannot hang.
  void resting() const;

 private:
  int pipe_;
};

/// Variants that already took a worker down during this task, and how.
using Crashes = std::map<std::string, std::string>;

struct Task {
  /// Runs in the worker, and again after each crash, when it must leave the crashed variants alone.
  std::function<Results(const Watchdog&, const Crashes&)> run;
  /// Runs in the parent after a crash that no variant can be blamed for.
  std::function<Results(const std::string& reason)> abandon;
  /// Tasks with different numbers run side by side.
  int worker = 0;
  bool shares_cores = true;  // with those others, where it could use them all
};

/// Runs the tasks in worker processes, which are forked again after each crash or hang, and reports them in order. The
/// caller must not have started threads or drivers. `while_waiting` is called many times a second. Returns false if
/// Ctrl-C, SIGTERM or SIGHUP cut it short.
bool supervise(const std::vector<Task>& tasks, double timeout_seconds,
               const std::function<void(size_t task, Results)>& on_done,
               const std::function<void()>& while_waiting = {});

}  // namespace fusebench
