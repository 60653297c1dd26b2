#pragma once

#include <string>
#include <vector>

#include "bench/report/labels.hpp"
#include "bench/results/results.hpp"

namespace fusebench {

struct NamedResults {
  std::string name;
  Results results;
};

/// Shards, or runs on several devices, as one.
struct Merged {
  Results results;
  std::vector<Source> sources;
  std::vector<std::string> conflicts;  // a sentence each
};

/// Where files differ on one row of one device, a failure is kept over anything else, and otherwise the later file's.
Merged merge_results(const std::vector<NamedResults>& files);

}  // namespace fusebench
