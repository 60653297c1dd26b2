#include "bench/run/job.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace fusebench {

std::string Job::selected_by(const Params& changes) const {
  std::string flags = origin;
  for (const auto& [name, value] : overrides.with(changes))
    flags += " --set " + shell_quoted(fmt::format("{}={}", name, to_string(value)));
  if (source.given) return flags;
  std::string pattern = "^";
  for (const char letter : source.with(changes).name()) {
    if (std::string_view(R"(\^$.*+?()[]{}|)").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return flags + " --filter " + shell_quoted(pattern + "$");
}

}  // namespace fusebench
