#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/results/results.hpp"
#include "bench/timing/settings.hpp"

namespace fusebench {

/// Something to time.
struct Series {
  std::string name;
  std::function<double()> sample;  // the seconds of one chain
  bool published = true;           // whether it gets entries in `benchmarks`
  std::vector<double> samples_us = {};
};

/// Has Google Benchmark take every series' samples, interleaved at random so that drift reaches all alike.
/// Its own report is added to `results`.
void take_samples(std::vector<Series>& series, const TimingSettings& settings, Results& results);

}  // namespace fusebench
