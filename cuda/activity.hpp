// What the GPU really ran, from CUPTI's activity records.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace fusebench::cuda {

struct Activity {
  std::string name;                // a kernel's, or else "memcpy", "memset" or "graph"
  std::optional<unsigned> stream;  // of a kernel
  double seconds;                  // of a graph
};

/// Records for as long as it lives. CUPTI is then detached, since while it is there every launch takes 0.4 µs longer.
class ActivityTrace {
 public:
  /// Kernels, copies and fills; or only whole graphs, which leaves their kernels at full speed.
  enum class Of { launches, graphs };

  /// Null where CUPTI is missing, or a profiler already has it.
  static std::unique_ptr<ActivityTrace> start(Of what);
  virtual ~ActivityTrace() = default;

  /// What has finished since the last call.
  virtual std::vector<Activity> take() = 0;
};

/// Describes the first kernel, copy or fill that the GPU runs during `work`, which must wait for the device.
std::optional<std::string> first_activity_during(const std::function<void()>& work);

}  // namespace fusebench::cuda
