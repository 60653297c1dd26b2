#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/run/backends.hpp"
#include "bench/timing/settings.hpp"
#include "cases/case.hpp"

namespace fusebench {

/// A case, and the variants of it to run.
struct Job {
  Case source;
  std::vector<Variant> variants;
  std::string origin = {};  // the flags that name its suite or its file
  Params overrides = {};    // from --set

  /// The flags that select it again, with these parameters changed.
  std::string selected_by(const Params& changes = {}) const;
};

struct RunSettings {
  enum class Depth { list, check, time };

  Depth depth = Depth::check;
  uint64_t seed = 0;
  int repeats = 1;
  std::optional<int> workers = {};  // that check side by side
  double timeout_seconds = 120;
  bool shrinks = true;                   // whether a failure is followed by a search for the smallest case that has it
  std::vector<DeviceInfo> devices = {};  // all of the run's
  std::string dump_directory;
  std::string replay_command;  // up to the flags that choose a job, a device and a variant
  TimingSettings timing;
  BackendOptions backends;
};

}  // namespace fusebench
