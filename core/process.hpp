#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace fusebench {

/// How fusebench was started. Inside Python, the process's own executable and arguments are the interpreter's.
struct Invocation {
  std::filesystem::path executable = "/proc/self/exe";
  std::vector<std::string> arguments = {};  // the program's name first
};
Invocation& invocation();

/// Runs a shell command. Returns its exit status and its standard output.
std::pair<int, std::string> run_command(const std::string& command);

/// "exited with status 1" or "died of signal 9 (Killed)", from what waitpid gave.
std::string describe_death(int status);

}  // namespace fusebench
