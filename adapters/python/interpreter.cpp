#include "adapters/python/interpreter.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "adapters/installation.hpp"
#include "core/errors.hpp"
#include "core/process.hpp"

namespace fusebench::python {

Interpreter& interpreter() {
  static Interpreter host;
  return host;
}

void move_into_python() {
  if (interpreter().ask != nullptr) return;
  const std::filesystem::path host = shipped_data("python") / "host.py", library = shipped_library("libfusebench.so");
  for (const std::filesystem::path& file : {host, library}) {
    if (std::error_code error; !exists(file, error))
      throw Unavailable(fmt::format("--python needs {}; build or install the whole of fusebench", file.string()));
  }
  std::vector<std::string> words = {"python3", "-u", host, library, canonical(invocation().executable)};
  words.insert(words.end(), invocation().arguments.begin(), invocation().arguments.end());
  std::vector<char*> pointers(words.size() + 1);
  for (size_t index = 0; index < words.size(); ++index) pointers[index] = words[index].data();
  execvp(pointers[0], pointers.data());
  throw Unavailable(fmt::format("--python needs python3, 3.10 or later, on PATH: {}", std::strerror(errno)));
}

}  // namespace fusebench::python
