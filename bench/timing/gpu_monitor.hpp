#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "bench/results/row.hpp"
#include "core/backend.hpp"
#include "core/stopwatch.hpp"

namespace fusebench {

/// The worst that a GPU went through while some samples were taken.
struct GpuConditions {
  std::optional<int64_t> sm_mhz;
  std::optional<int64_t> memory_mhz;
  uint64_t throttle_reasons = 0;  // NVML's bits
  bool was_slowed = false;        // throttled, to well under the fastest clock seen
  std::optional<int64_t> other_processes;
  bool was_shared = false;  // with a process that computes; a display server does not

  void merge(const GpuConditions& other);
  std::optional<std::string> warning() const;
  void describe_in(Row& row) const;
};

/// Asks NVML about one device. Without that library, or on another maker's GPU, it finds nothing.
class GpuMonitor {
 public:
  /// Gives the run's own processes that use a GPU.
  using OwnProcesses = std::function<std::set<int>()>;

  GpuMonitor(const DeviceInfo& device, OwnProcesses own);

  /// Asking takes a millisecond or two, so an answer stands for a while.
  const GpuConditions& read();

 private:
  void count_processes();

  void* card_ = nullptr;
  OwnProcesses own_;
  int64_t fastest_mhz_ = 0;
  GpuConditions latest_;
  std::optional<Stopwatch> since_asked_;
};

}  // namespace fusebench
