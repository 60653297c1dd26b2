#pragma once

#include <string>
#include <vector>

#include "cuda/backend.hpp"
#include "reference/cpu/backend.hpp"
#include "vulkan/backend.hpp"

namespace fusebench {

/// What is added to the bundled backends when they are opened.
struct BackendOptions {
  cpu::Kernels cpu_kernels;
  cuda::Planners cuda_planners;
  vulkan::Options vulkan;
  Numerics ggml_numerics;  // allowed on top of what upstream's kernels are known to lose
};

struct BackendStatus {
  std::string name;
  std::vector<DeviceInfo> devices;
  std::string why_missing;  // if there are none
};

std::vector<std::string> backend_names();

/// Asks each backend for its devices in a process of its own, so that this one never loads a driver.
std::vector<BackendStatus> probe_backends(const std::vector<std::string>& names);

struct DeviceChoice {
  std::vector<DeviceInfo> devices;
  std::vector<std::string> missing;  // what was asked for and is not there, and how to get it
};

/// With no `backends`: every bundled GPU backend, or else the CPU and a software Vulkan driver. Each of `wanted` is an
/// index or a part of a name, optionally after `BACKEND:`. A backend that none names gets its first GPU.
DeviceChoice choose_devices(const std::vector<std::string>& backends, const std::vector<std::string>& wanted);

/// Moves the devices that are listed but will not open, such as one that another process holds, to `missing`.
void drop_unopenable_devices(DeviceChoice& choice, const BackendOptions& options);

std::unique_ptr<Backend> open_backend(const DeviceInfo& device, const BackendOptions& options);

}  // namespace fusebench
