#include "core/output.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  if (errno == EPIPE) throw ClosedPipe();
  throw UsageError(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
}

void warn(std::string_view text) { std::fputs(fmt::format("fusebench: {}\n", printable(text)).c_str(), stderr); }

}  // namespace fusebench
