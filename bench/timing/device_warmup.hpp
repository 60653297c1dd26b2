#pragma once

#include <memory>

#include "core/backend.hpp"

namespace fusebench {

/// Brings a GPU's clocks back up. Under Vulkan alone, an H200 that has idled for two seconds, as it does while the host
/// works out a reference, runs five times slower until it has been busy for a third of a second.
class DeviceWarmup {
 public:
  explicit DeviceWarmup(Backend& backend) : backend_(backend) {}

  /// Keeps the device busy until a fixed read is as fast as it has ever been. Quick if it already is.
  void warm_up();

 private:
  Backend& backend_;
  std::unique_ptr<Memory> memory_;
  std::unique_ptr<Recording> probe_;
  double best_seconds_ = 0;  // until the first waking, unknown
};

}  // namespace fusebench
