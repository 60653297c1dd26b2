#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/results/results.hpp"

namespace fusebench {

/// A backend on one device: a column of a table, or a colour in a chart.
struct Target {
  std::string backend;
  std::string device;
  std::string label;  // the backend, and the device too where the backend has several
  bool is_gpu = true;

  bool ran(const auto& row) const { return row.backend == backend && row.device == device; }
};

struct CaseSavings {
  std::string case_name;
  std::string op;
  std::string model;
  std::string label;
  int64_t bytes = 0;
  std::vector<const Row*> fused = {};  // for each charted target; null where it has no speed-up
};

/// What the Markdown, the chart and the page lead with. It points into the results that it was made from.
struct Overview {
  std::string mode;
  std::string cache;
  std::vector<Target> targets;  // GPUs first
  std::map<std::string, std::string> labels;
  std::vector<Target> charted;        // the targets that have any speed-up in this mode and cache state
  std::vector<CaseSavings> cases;     // those with a speed-up in this mode and cache state, by op, model and size
  std::vector<CaseSavings> headline;  // each op's smallest and largest case, of the model that has the most
};

/// An empty `mode` or `cache` prefers graph and warm. Throws UsageError if no row was timed in one that is named.
Overview make_overview(const Results& results, const std::string& mode = {}, const std::string& cache = {});

}  // namespace fusebench
