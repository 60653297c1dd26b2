#pragma once

#include "bench/cli/result_saver.hpp"
#include "bench/cli/selection.hpp"
#include "bench/cli/user_files.hpp"
#include "bench/run/model_view.hpp"

namespace fusebench {

enum ExitCode : int {
  kSuccess = 0,
  kWrongResult = 1,
  kBadUsage = 2,
  kNothingRan = 3,
  kInterrupted = 130,
  kClosedPipe = 141
};

/// All that `list`, `check` and `run` are told.
struct Request {
  Selection selection;
  UserFiles files;
  std::vector<std::string> backends;
  std::vector<std::string> devices;
  std::vector<std::string> caps;
  RunSettings settings;
  ModelViewSettings view;
  bool model_view = true;
  bool require_supported = false;
  bool require_fastest = false;
  bool fails_fast = false;
  std::optional<int64_t> most_launches;
  double threshold_percent = 5;
  OutputPaths outputs;
  std::string emit_folder;
  std::string command;  // as typed
};

/// Selects, runs, prints and saves.
ExitCode execute(Request request);

ExitCode exit_code_for(const std::vector<Row>& rows, bool require_supported, bool backend_missing);

}  // namespace fusebench
