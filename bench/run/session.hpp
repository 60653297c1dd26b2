#pragma once

#include <map>
#include <memory>

#include "bench/check/checker.hpp"
#include "bench/run/job.hpp"
#include "bench/run/supervisor.hpp"
#include "bench/timing/case_timer.hpp"

namespace fusebench {

/// What a worker keeps from task to task: its open devices, and the present case's inputs and reference.
class Session {
 public:
  explicit Session(const RunSettings& settings) : settings_(settings) {}

  const RunSettings& settings() const { return settings_; }
  DeviceLink& link(const DeviceInfo& device);
  Waker& waker(const DeviceInfo& device);

  /// One job on one device. In a listing, `pass` means supported.
  Task task(const Job& job, const DeviceInfo& device);

 private:
  Results run(const Job& job, const DeviceInfo& device, const Watchdog& watchdog, const Crashes& crashes);
  /// Fills in the row; returns its chain if it passed.
  std::optional<Contender> examine(Row& row, const Variant& variant, DeviceLink& link, const Watchdog& watchdog);
  /// One copy of an untimed row for each mode and cache state, if the run is timed.
  void add_untimed(const Row& row, const DeviceInfo& device, Results& results) const;
  void explain_failures(const Job& job, const DeviceInfo& device, Results& results) const;

  const RunSettings& settings_;
  std::map<std::pair<std::string, int>, std::unique_ptr<DeviceLink>> links_;
  std::map<const DeviceLink*, Waker> wakers_;
  const Job* current_ = nullptr;
  std::optional<Checker> checker_;
};

/// With the fields that say which row it is.
Row blank_row(const Case& source, const std::string& variant, const DeviceInfo& device);

/// The looser of what the variant declares and what the backend needs for its steps.
Precision precision_of(const Variant& variant, const Chain& chain, const Backend& backend);

/// Throws Refusal, with the size that is needed.
void require_memory(const Problem& problem, const std::vector<View>& scratch, int64_t device_bytes,
                    const DeviceInfo& device);

}  // namespace fusebench
