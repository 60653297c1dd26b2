#pragma once

#include <string>
#include <vector>

#include "bench/results/row.hpp"
#include "core/backend.hpp"

namespace fusebench {

/// What fusebench adds to Google Benchmark's `context`.
struct RunContext {
  std::string date;  // ISO 8601
  std::string version;
  std::string commit;
  std::string command;
  uint64_t seed = 0;
  bool interrupted = false;
  std::vector<DeviceInfo> devices;
};

/// A result file in memory.
struct Results {
  RunContext context;
  std::vector<Row> rows;             // `results` in files
  std::vector<TokenRow> model_view;  // empty without --model
  // Google Benchmark's own output, as JSON text: its `context` object, and each entry of `benchmarks`.
  std::string benchmark_context = "{}";
  std::vector<std::string> benchmarks;
};

}  // namespace fusebench
