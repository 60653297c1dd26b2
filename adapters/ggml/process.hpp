// fusebench itself, started again with one build's libraries ahead of the system's. So two builds can run side by side,
// each with its own switches, and with the newer libstdc++ or libgomp that it may have brought.
#pragma once

#include <sys/types.h>

#include <map>

#include "adapters/ggml/build.hpp"
#include "adapters/ggml/messages.hpp"

namespace fusebench::ggml {

/// An empty value unsets the variable.
using Environment = std::map<std::string, std::string>;

class Process {
 public:
  /// Throws Unavailable if the build cannot be loaded.
  Process(const Build& build, Environment environment);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  pid_t id() const { return child_.id; }
  /// Waits for the reply. Throws what the request threw there, and DeviceError if the process died.
  Json ask(const std::string& request, Json arguments = Json::object());
  /// Does not wait, and so can be called from a destructor.
  void release(int64_t handle) const;
  /// Host memory that both see, and the handle by which the process knows it.
  std::pair<std::unique_ptr<Memory>, int64_t> share(int64_t bytes);

 private:
  struct Child {
    Child() = default;
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child();

    pid_t id = 0;
    int socket = -1;
    int shared_file = -1;
  };

  Child child_;
  int64_t shared_bytes_ = 0;
};

}  // namespace fusebench::ggml
