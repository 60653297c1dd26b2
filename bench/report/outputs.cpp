#include "bench/report/outputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "bench/results/result_file.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"

namespace fusebench {
namespace {

namespace fs = std::filesystem;

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code error;
  if (fs::equivalent(a, b, error)) return true;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(a, error), error);
  return !error && resolved == fs::weakly_canonical(fs::absolute(b, error), error);
}

bool holds_results(const fs::path& path) {
  try {
    return fs::is_regular_file(path) && !read_results(path).rows.empty();
  } catch (const UsageError&) {
    return false;
  }
}

}  // namespace

void require_safe_outputs(const std::vector<OutputPath>& outputs, const std::vector<std::string>& inputs) {
  std::vector<std::string> taken = inputs;
  for (const OutputPath& output : outputs) {
    if (output.path.empty()) continue;
    require_writable(output.path);
    if (fs::is_other(output.path)) continue;
    if (std::ranges::any_of(taken, [&](const std::string& other) { return is_same_file(output.path, other); })) {
      throw UsageError(fmt::format("{} '{}' is also an input or another output; give it a path of its own",
                                   output.option, output.path));
    }
    // In `report --html *.json`, the first result file becomes the output.
    if (output.option != "--json" && holds_results(output.path)) {
      throw UsageError(fmt::format("{} would overwrite the results in '{}'; name the file to write after {}",
                                   output.option, output.path, output.option));
    }
    taken.push_back(output.path);
  }
}

}  // namespace fusebench
