#pragma once

#include "bench/cli/result_saver.hpp"
#include "bench/cli/selection.hpp"
#include "bench/outside/outside.hpp"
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
  Outside outside;
  std::vector<std::string> backends;
  std::vector<std::string> devices;
  RunSettings settings;
  ModelViewSettings view;
  bool model_view = true;
  bool require_supported = false;
  bool fails_fast = false;
  OutputPaths outputs;
  std::string command;  // as typed
};

/// Selects, runs, prints and saves.
ExitCode execute(Request request);

ExitCode exit_code_for(const std::vector<Row>& rows, bool require_supported, bool backend_missing);

}  // namespace fusebench
