#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/report/table.hpp"
#include "bench/results/results.hpp"

namespace fusebench {

/// For each case's name, its model, its size, and just enough other parameters to tell it from the op's other cases.
std::map<std::string, std::string> case_labels(const std::vector<Row>& rows);

/// "graph, warm"; empty for a row with no time.
std::string condition_label(const Row& row);

/// "2.40×", or "none" where the difference was inside the noise.
std::string format_speedup(double speedup);
/// A level of the per-token view, saying whose kernels it runs.
std::string level_label(const TokenRow& token);
/// What a token's shares were timed as before fusing: "unfused", "as upstream" or "in ggml".
std::string share_baseline_label(const TokenRow& token);
/// The class that a passing row met, and what had to be allowed for or left untested.
std::string precision_label(const Row& row);

/// A result file, and what to call it.
struct Source {
  std::string name;
  RunContext context;
};

/// Where the figures come from: a line for each source and device, with the driver and the commit.
Table source_table(const std::vector<Source>& sources);

}  // namespace fusebench
