#pragma once

#include "bench/check/device_link.hpp"
#include "bench/timing/device_warmup.hpp"
#include "bench/timing/gpu_monitor.hpp"

namespace fusebench {

/// An open device, with what timing on it keeps from case to case.
struct TimingRig {
  DeviceLink& link;
  std::string label;  // in Google Benchmark's names: the backend, with the index where a run has several of its devices
  GpuMonitor monitor;
  DeviceWarmup warmup{link.backend()};
};

}  // namespace fusebench
