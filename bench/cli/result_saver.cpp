#include "bench/cli/result_saver.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "bench/results/csv.hpp"
#include "bench/results/junit.hpp"
#include "bench/results/result_file.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"

namespace fusebench {
namespace {

namespace fs = std::filesystem;

constexpr double kRestPerSave = 20;

/// A pipe or a device can be written only once.
bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

}  // namespace

void OutputPaths::require_usable(const std::vector<std::string>& inputs) const {
  std::vector<fs::path> taken(inputs.begin(), inputs.end());
  for (const std::string& path : {json, csv, junit, markdown}) {
    if (path.empty()) continue;
    require_writable(path);
    std::error_code ignored;
    const auto is_same = [&](const fs::path& other) {
      return fs::weakly_canonical(fs::absolute(other), ignored) == fs::weakly_canonical(fs::absolute(path), ignored);
    };
    if (!is_stream(path) && std::ranges::any_of(taken, is_same))
      throw UsageError(fmt::format("'{}' is named twice; give each output a path of its own", path));
    taken.emplace_back(path);
  }
}

bool ResultSaver::save_if_due(const Results& results) {
  if (since_saved_.seconds() < kRestPerSave * last_seconds_) return false;
  const Stopwatch saving;
  write(results, false);
  last_seconds_ = saving.seconds();
  since_saved_ = {};
  return true;
}

void ResultSaver::write(const Results& results, bool is_final) const {
  std::string failure;
  const auto attempt = [&](const std::string& path, const auto& contents) {
    try {
      // /dev/stdout may lead to a regular file, which must not be replaced under the terminal's feet.
      const bool is_once =
          is_stream(path) || path.starts_with("/dev/std") || path.starts_with("/dev/fd/") || path.starts_with("/proc/");
      if (!path.empty() && (is_final || !is_once)) write_file(path, contents());
    } catch (const UsageError& error) {
      if (failure.empty()) failure = error.what();
    }
  };
  attempt(paths_.json, [&] { return to_json(results); });
  attempt(paths_.csv, [&] { return to_csv(results.rows); });
  attempt(paths_.junit, [&] { return to_junit(results); });
  if (!failure.empty()) throw UsageError(failure);
}

}  // namespace fusebench
