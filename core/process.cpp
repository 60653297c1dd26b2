#include "core/process.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <array>
#include <cstdio>
#include <cstring>

#include "core/errors.hpp"

namespace fusebench {

Invocation& invocation() {
  static Invocation own;
  return own;
}

std::pair<int, std::string> run_command(const std::string& command) {
  std::FILE* pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) throw UsageError(fmt::format("a shell cannot be started: {}", std::strerror(errno)));
  std::string output;
  std::array<char, 4096> piece{};
  while (const size_t bytes = std::fread(piece.data(), 1, piece.size(), pipe)) output.append(piece.data(), bytes);
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 1, output};
}

std::string describe_death(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return fmt::format("died of signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

}  // namespace fusebench
