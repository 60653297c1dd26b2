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
  TimingRig& rig(const DeviceInfo& device);

  /// Only opens the device. If it cannot, the task has one row, with the reason.
  Task opening(const DeviceInfo& device);
  /// One job on one device and its other sides. In a listing, `pass` means supported.
  Task task(const Job& job, std::span<const DeviceInfo> sides);

 private:
  Results run(const Job& job, std::span<const DeviceInfo> sides, const Watchdog& watchdog, const Crashes& crashes);
  /// Returns the variants that are to be timed, and adds rows for the others.
  std::vector<Contender> check_all(const Job& job, DeviceLink& link, const Watchdog& watchdog, const Crashes& crashes,
                                   Results& results);
  std::set<int> gpu_processes() const;
  /// Fills in the row; returns its chain if it passed.
  std::optional<Contender> examine(Row& row, const Variant& variant, DeviceLink& link, const Watchdog& watchdog);
  /// Adds the smallest case that fails too to a failed row.
  void add_smallest_case(Row& row, const Job& job, const Variant& variant, DeviceLink& link, const Watchdog& watchdog);
  /// A row of its own for a tensor file whose answers the reference disputes.
  void judge_given_answers(const Job& job, const DeviceInfo& device, Results& results);
  CheckOptions check_options(const Case& source, const Watchdog& watchdog, const std::string& suspect) const;
  std::string replay_command(const Job& job, const Row& row, const Params& changes = {}) const;
  /// One copy of an untimed row for each mode and cache state, if the run is timed.
  void add_untimed(const Row& row, const DeviceInfo& device, Results& results) const;
  void explain_failures(const Job& job, Results& results) const;

  const RunSettings& settings_;
  std::map<std::tuple<std::string, int, std::string>, std::unique_ptr<DeviceLink>> links_;
  std::map<const DeviceLink*, TimingRig> rigs_;
  std::map<std::string, int> searches_;  // for a smallest case, by op, backend and variant
  const Job* current_ = nullptr;
  std::optional<Checker> checker_;
};

/// With the fields that say which row it is.
Row blank_row(const Case& source, const std::string& variant, const DeviceInfo& device);

/// Throws Refusal, with the size that is needed.
void require_memory(const Problem& problem, const DeviceInfo& device, const Chain* chain = nullptr);

}  // namespace fusebench
