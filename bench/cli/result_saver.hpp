#pragma once

#include <string>
#include <vector>

#include "bench/results/results.hpp"
#include "core/stopwatch.hpp"

namespace fusebench {

/// Where a run's results go. An empty path is a format that was not asked for.
struct OutputPaths {
  std::string json;
  std::string csv;
  std::string junit;
  std::string markdown;  // of two sides, once the run is over

  /// Throws UsageError unless each can be written, and differs from the others and from `inputs`.
  void require_usable(const std::vector<std::string>& inputs) const;
};

/// Keeps a run's files up to date as it goes, so that not even SIGKILL loses the rows that were saved.
class ResultSaver {
 public:
  explicit ResultSaver(OutputPaths paths) : paths_(std::move(paths)) {}

  /// Saves an unfinished run, unless that would take more than a twentieth of the time. Returns whether it did.
  bool save_if_due(const Results& results);
  /// Writes every file that it can, pipes too, and then throws UsageError for the first that it could not.
  void save(const Results& results) const { write(results, true); }

 private:
  void write(const Results& results, bool is_final) const;

  OutputPaths paths_;
  Stopwatch since_saved_;
  double last_seconds_ = 0;
};

}  // namespace fusebench
