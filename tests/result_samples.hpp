#pragma once

#include <string>
#include <utility>
#include <vector>

#include "bench/results/results.hpp"
#include "bench/results/statistics.hpp"

// Made-up results for the tests of result files, `compare` and `report`.

namespace fusebench {

inline Row checked_row(const std::string& model, Status status = Status::pass) {
  Row row;
  row.op = "gate";
  row.model = model;
  row.params = {{"n_tokens", 1}};
  row.case_name = "gate/" + model + "/n_tokens=1";
  row.variant = "fused";
  row.backend = "cuda";
  row.device = "Card A";
  row.status = status;
  return row;
}

inline Row timed_row(const std::string& model, std::vector<double> samples) {
  Row row = checked_row(model);
  row.mode = "graph";
  row.cache = "warm";
  const Estimate estimate = estimate_median(samples);
  row.median_us = estimate.median;
  row.ci_low_us = estimate.low;
  row.ci_high_us = estimate.high;
  row.samples_us = std::move(samples);
  return row;
}

/// Eleven samples, evenly within `spread` (a fraction) either side of the median.
inline std::vector<double> samples_around(double median, double spread = 0.005) {
  std::vector<double> samples;
  for (int step = -5; step <= 5; ++step) samples.push_back(median * (1 + spread * step / 5));
  return samples;
}

/// Lists the devices that the rows name.
inline Results results_with(std::vector<Row> rows, DeviceKind kind = DeviceKind::gpu) {
  Results results;
  for (const Row& row : rows) {
    std::erase_if(results.context.devices,
                  [&](const DeviceInfo& device) { return device.backend == row.backend && device.name == row.device; });
    results.context.devices.push_back({.backend = row.backend, .name = row.device, .driver = "1.0", .kind = kind});
  }
  results.context.commit = "abc1234";
  results.rows = std::move(rows);
  return results;
}

}  // namespace fusebench
