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
  std::string selected_by = {};  // the flags that select it again
};

struct RunSettings {
  enum class Depth { list, check, time };

  Depth depth = Depth::check;
  uint64_t seed = 0;
  int repeats = 1;
  double timeout_seconds = 120;
  std::string dump_directory;
  std::string replay_command;  // up to the flags that choose a job, a device and a variant
  TimingSettings timing;
  BackendOptions backends;
};

}  // namespace fusebench
