// A forked process that runs tasks, and the messages by which its parent follows it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <span>

#include "bench/run/supervisor.hpp"

namespace fusebench {

class Worker {
 public:
  enum class Kind : uint64_t { running, resting, done, device_error, usage_error, unavailable };

  struct Message {
    Kind kind;
    std::string text;
  };

  /// `crashes` are the first task's. `sharers` is how many workers divide the cores.
  Worker(std::span<const Task* const> tasks, const Crashes& crashes, int sharers);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  int pipe() const { return pipe_; }
  /// Reads what the pipe has, which must be readable. The worker's death comes as a device error.
  std::vector<Message> receive();
  /// Lets a worker that has finished end by itself, as tools that watch it expect. Returns its status.
  int wait();

 private:
  pid_t process_ = 0;
  int pipe_ = -1;
  std::string received_;
};

/// The parent decides what these do, so a worker ignores them.
std::span<const int> stop_signals();

}  // namespace fusebench
