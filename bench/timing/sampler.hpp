#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/results/results.hpp"
#include "bench/timing/settings.hpp"
#include "bench/timing/timing_rig.hpp"

namespace fusebench {

/// Something to time.
struct Series {
  std::string name;
  std::function<double()> replay;  // returns its seconds
  int64_t repeats = 1;             // the chains in one replay
  bool published = true;           // whether it gets entries in `benchmarks`
  std::vector<double> samples_us = {};
  GpuConditions conditions = {};
};

/// Has Google Benchmark take every series' samples, interleaved at random so that drift reaches all alike.
/// Its own report is added to `results`.
void take_samples(const std::vector<Series*>& series, TimingRig& rig, const TimingSettings& settings, Results& results);

}  // namespace fusebench
