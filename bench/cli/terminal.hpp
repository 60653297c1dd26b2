#pragma once

#include <string>
#include <vector>

#include "bench/results/results.hpp"
#include "bench/run/job.hpp"
#include "core/stopwatch.hpp"

namespace fusebench {

/// Prints rows for a person as they come, and keeps a line of progress at the foot of a terminal.
class Terminal {
 public:
  Terminal(RunSettings::Depth depth, std::vector<DeviceInfo> devices, size_t cases);

  void show_devices() const;
  void show_progress(size_t done, size_t total, const std::string& what);
  /// One case's rows on one device.
  void show_rows(const std::vector<Row>& rows);
  void show_model_view(const std::vector<TokenRow>& rows) const;
  void show_summary(const std::vector<Row>& rows, bool interrupted) const;

 private:
  void clear_progress() const;
  std::string label(const std::string& backend, const std::string& device, std::optional<int64_t> index = {}) const;
  const DeviceInfo& device_of(const Row& row) const;
  void show_side(const std::vector<Row>& rows);
  void show_times(const std::string& where, const std::vector<Row>& rows);

  RunSettings::Depth depth_;
  std::vector<DeviceInfo> devices_;
  size_t cases_;
  size_t shown_cases_ = 0;
  std::string last_case_;
  bool has_heading_ = false;
  Stopwatch stopwatch_;
  std::string time_left_;
  double next_estimate_seconds_ = 0;  // a log has no line of progress, so it gets one now and then
};

std::string describe(const DeviceInfo& device);

}  // namespace fusebench
