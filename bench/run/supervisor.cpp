#include "bench/run/supervisor.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <limits>
#include <optional>
#include <system_error>
#include <utility>

#include "bench/results/result_file.hpp"
#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

enum class Kind : uint64_t { running, resting, done, device_error, usage_error, unavailable };

struct Header {
  Kind kind;
  uint64_t length;
};

struct Message {
  Kind kind;
  std::string text;
};

constexpr int kStopSignals[] = {SIGINT, SIGTERM, SIGHUP};
volatile std::sig_atomic_t interrupted = 0;

void catch_stop_signals() {
  for (const int signal : kStopSignals) {
    const bool was_ignored = std::signal(signal, [](int) { interrupted = 1; }) == SIG_IGN;
    if (was_ignored && signal == SIGHUP) std::signal(signal, SIG_IGN);  // under nohup
  }
}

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

[[noreturn]] void work(int pipe, const std::vector<Task>& tasks, size_t first, const Crashes& crashes) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const int signal : kStopSignals) std::signal(signal, SIG_IGN);  // the parent decides
  // Reusing freed tensors' pages is several times faster than faulting in new ones for every case.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
  worker_pipe = pipe;
  std::set_terminate(report_termination);
  const Watchdog watchdog(pipe);
  try {
    for (size_t index = first; index < tasks.size(); ++index) {
      watchdog.running("");
      send(pipe, Kind::done, to_json(tasks[index].run(watchdog, index == first ? crashes : Crashes{})));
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

class Worker {
 public:
  Worker(const std::vector<Task>& tasks, size_t first, const Crashes& crashes) {
    int ends[2];
    std::fflush(nullptr);
    if (pipe2(ends, O_CLOEXEC) != 0 || (process_ = fork()) < 0)
      throw std::system_error(errno, std::generic_category(), "cannot start a worker");
    if (process_ == 0) work(ends[1], tasks, first, crashes);
    close(ends[1]);
    pipe_ = ends[0];
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    close(pipe_);
    if (process_ <= 0) return;
    kill(process_, SIGKILL);
    reap();
  }

  /// A death or a timeout comes as a device error. Empty after Ctrl-C.
  std::optional<Message> receive(double timeout_seconds, const std::function<void()>& while_waiting) {
    const Stopwatch waited;
    while (!interrupted) {
      if (auto message = take_message()) return message;
      if (while_waiting) while_waiting();
      pollfd readable{pipe_, POLLIN, 0};
      const bool has_news = poll(&readable, 1, kPollMilliseconds) > 0;
      if (!has_news && waited.seconds() > timeout_seconds) {
        return Message{Kind::device_error,
                       fmt::format("hung: no answer in {} s (--timeout allows more)", timeout_seconds)};
      }
      if (!has_news) continue;
      char bytes[65536];
      const ssize_t count = read(pipe_, bytes, sizeof bytes);
      if (count == 0) return Message{Kind::device_error, describe_death(reap())};
      if (count > 0) received_.append(bytes, count);
    }
    return std::nullopt;
  }

  /// Lets a worker that has finished end by itself, as tools that watch it expect.
  void wait() { reap(); }

 private:
  static constexpr int kPollMilliseconds = 50;

  static std::string describe_death(int status) {
    if (!WIFSIGNALED(status)) return fmt::format("the worker exited with status {}", WEXITSTATUS(status));
    return fmt::format("the worker died of signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
  }

  int reap() {
    int status = 0;
    while (waitpid(process_, &status, 0) < 0 && errno == EINTR) continue;
    process_ = 0;
    return status;
  }

  std::optional<Message> take_message() {
    Header header{};
    if (received_.size() < sizeof header) return std::nullopt;
    std::memcpy(&header, received_.data(), sizeof header);
    if (received_.size() - sizeof header < header.length) return std::nullopt;
    Message message{header.kind, received_.substr(sizeof header, header.length)};
    received_.erase(0, sizeof header + header.length);
    return message;
  }

  pid_t process_ = 0;
  int pipe_ = -1;
  std::string received_;
};

}  // namespace

void Watchdog::running(const std::string& variant, const std::string& circumstance) const {
  send(pipe_, Kind::running, variant + '\n' + circumstance);
}
void Watchdog::resting() const { send(pipe_, Kind::resting, ""); }

bool supervise(const std::vector<Task>& tasks, double timeout_seconds,
               const std::function<void(size_t, Results)>& on_done, const std::function<void()>& while_waiting) {
  catch_stop_signals();
  std::optional<Worker> worker;
  Crashes crashes;
  Message last{Kind::resting, ""};
  for (size_t next = 0; next < tasks.size();) {
    if (!worker) worker.emplace(tasks, next, crashes);
    std::optional<Message> message =
        worker->receive(last.kind == Kind::running ? timeout_seconds : HUGE_VAL, while_waiting);
    if (!message) return false;
    if (message->kind == Kind::usage_error) throw UsageError(message->text);
    if (message->kind == Kind::unavailable) throw Unavailable(message->text);
    if (message->kind == Kind::running || message->kind == Kind::resting) {
      last = std::move(*message);
      continue;
    }
    const std::vector<std::string> announced = split(std::exchange(last, {Kind::resting, ""}).text, '\n');
    const std::string& suspect = announced.front();
    const bool crashed = message->kind == Kind::device_error;
    if (crashed && !announced.back().empty()) message->text.insert(0, announced.back() + ": ");
    if (crashed) worker.reset();
    if (crashed && !suspect.empty() && crashes.emplace(suspect, message->text).second) continue;
    on_done(next, crashed ? tasks[next].abandon(message->text) : parse_results(message->text, "the worker's rows"));
    crashes.clear();
    ++next;
  }
  if (worker) worker->wait();
  return true;
}

}  // namespace fusebench
