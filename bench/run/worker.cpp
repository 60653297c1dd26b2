#include "bench/run/worker.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <omp.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <limits>
#include <system_error>

#include "bench/results/result_file.hpp"
#include "core/errors.hpp"
#include "core/process.hpp"

namespace fusebench {
namespace {

using Kind = Worker::Kind;

struct Header {
  Kind kind;
  uint64_t length;
};

void send(int pipe, Kind kind, std::string_view text) {
  const Header header{kind, text.size()};
  const std::string bytes = std::string(reinterpret_cast<const char*>(&header), sizeof header).append(text);
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t written = write(pipe, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) _exit(1);
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

int worker_pipe = -1;

/// Outside code may fail where nothing can unwind, such as on a library's own threads. Its message is still the reason.
[[noreturn]] void report_termination() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::exception& error) {
    send(worker_pipe, Kind::device_error, error.what());
    _exit(1);
  } catch (...) {
    std::abort();
  }
  std::abort();
}

[[noreturn]] void work(int pipe, std::span<const Task* const> tasks, const Crashes& crashes, int sharers) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const int signal : stop_signals()) std::signal(signal, SIG_IGN);
  omp_set_num_threads(std::max(omp_get_max_threads() / sharers, 1));
  // Reusing freed tensors' pages is several times faster than faulting in new ones for every case.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
  worker_pipe = pipe;
  std::set_terminate(report_termination);
  const Watchdog watchdog(pipe);
  try {
    for (size_t index = 0; index < tasks.size(); ++index) {
      watchdog.running("");
      send(pipe, Kind::done, to_json(tasks[index]->run(watchdog, index == 0 ? crashes : Crashes{})));
    }
  } catch (const UsageError& error) {
    send(pipe, Kind::usage_error, error.what());
  } catch (const Unavailable& error) {
    send(pipe, Kind::unavailable, error.what());
  } catch (const std::exception& error) {
    send(pipe, Kind::device_error, error.what());
  }
  _exit(0);  // a broken driver may hang in its destructors
}

}  // namespace

std::span<const int> stop_signals() {
  static constexpr int kSignals[] = {SIGINT, SIGTERM, SIGHUP};
  return kSignals;
}

void Watchdog::running(const std::string& variant, const std::string& circumstance) const {
  send(pipe_, Kind::running, variant + '\n' + circumstance);
}
void Watchdog::resting() const { send(pipe_, Kind::resting, ""); }

Worker::Worker(std::span<const Task* const> tasks, const Crashes& crashes, int sharers) {
  int ends[2];
  std::fflush(nullptr);
  if (pipe2(ends, O_CLOEXEC) != 0 || (process_ = fork()) < 0)
    throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  if (process_ == 0) work(ends[1], tasks, crashes, sharers);
  close(ends[1]);
  pipe_ = ends[0];
}

Worker::~Worker() {
  close(pipe_);
  if (process_ <= 0) return;
  kill(process_, SIGKILL);
  wait();
}

std::vector<Worker::Message> Worker::receive() {
  char bytes[65536];
  const ssize_t count = read(pipe_, bytes, sizeof bytes);
  if (count == 0) return {{Kind::device_error, "the worker " + describe_death(wait())}};
  if (count > 0) received_.append(bytes, count);

  std::vector<Message> messages;
  std::string_view rest = received_;
  for (Header header{}; rest.size() >= sizeof header; rest.remove_prefix(sizeof header + header.length)) {
    std::memcpy(&header, rest.data(), sizeof header);
    if (rest.size() - sizeof header < header.length) break;
    messages.push_back({header.kind, std::string(rest.substr(sizeof header, header.length))});
  }
  received_.erase(0, received_.size() - rest.size());
  return messages;
}

int Worker::wait() {
  int status = 0;
  while (waitpid(process_, &status, 0) < 0 && errno == EINTR) continue;
  process_ = 0;
  return status;
}

}  // namespace fusebench
