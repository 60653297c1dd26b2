#pragma once

#include <string>
#include <vector>

#include "adapters/backend_options.hpp"

namespace fusebench {

struct BackendStatus {
  std::string name;
  std::vector<DeviceInfo> devices;
  std::string why_missing;  // if there are none
};

std::vector<std::string> backend_names();

/// Asks each backend for its devices in a process of its own, so that this one never loads a driver.
std::vector<BackendStatus> probe_backends(const std::vector<std::string>& names, const BackendOptions& options);

struct DeviceChoice {
  std::vector<DeviceInfo> devices;
  std::vector<std::string> missing;  // what was asked for and is not there, and how to get it
};

/// With no `backends`: every bundled GPU backend, or else the CPU and a software Vulkan driver. Each of `wanted` is an
/// index or a part of a name, optionally after `BACKEND:`. A backend that none names gets its first GPU.
/// The other sides of a ggml device follow it.
DeviceChoice choose_devices(const std::vector<std::string>& backends, const std::vector<std::string>& wanted,
                            const BackendOptions& options = {});

/// Applies `--cap` to our own GPU backends' devices, and adds it to their names, so that no result passes for the whole
/// card's. Returns whether there was any.
bool cap_devices(std::vector<DeviceInfo>& devices, const std::vector<std::string>& words);

std::unique_ptr<Backend> open_backend(const DeviceInfo& device, const BackendOptions& options);

}  // namespace fusebench
