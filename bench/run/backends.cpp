#include "bench/run/backends.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/outside/ggml/backend.hpp"
#include "bench/run/supervisor.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr double kProbeSeconds = 60;

struct Provider {
  std::string name;
  bool by_default;
  std::vector<DeviceInfo> (*devices)();
  std::unique_ptr<Backend> (*open)(const DeviceInfo&, const BackendOptions&);
};

const std::vector<Provider>& providers() {
  using Options = const BackendOptions&;
  static const std::vector<Provider> all = {
      {"cpu", true, [] { return std::vector{cpu::device()}; },
       [](const DeviceInfo&, Options options) { return cpu::open(options.cpu_kernels); }},
      {"cuda", true, cuda::devices,
       [](const DeviceInfo& device, Options options) { return cuda::open(device, options.cuda_planners); }},
      {"vulkan", true, vulkan::devices,
       [](const DeviceInfo& device, Options options) { return vulkan::open(device, options.vulkan); }},
      {"ggml", false, ggml::devices,
       [](const DeviceInfo& device, Options options) { return ggml::open(device, options.ggml_numerics); }},
  };
  return all;
}

const Provider& provider(const std::string& name) { return *std::ranges::find(providers(), name, &Provider::name); }

bool is_gpu(const DeviceInfo& device) { return device.kind == DeviceKind::gpu; }

const DeviceInfo& default_device(const BackendStatus& backend) {
  const auto gpu = std::ranges::find_if(backend.devices, is_gpu);
  return gpu == backend.devices.end() ? backend.devices.front() : *gpu;
}

/// Null if `wanted` names none of this backend's devices.
const DeviceInfo* find_device(const BackendStatus& backend, std::string wanted) {
  wanted = lower_case(trimmed(wanted));
  if (wanted.starts_with(backend.name + ":")) wanted.erase(0, backend.name.size() + 1);
  // One digit is always an index; more may be part of a name, as in 4090.
  const bool only_index = wanted.size() == 1 && std::isdigit(static_cast<unsigned char>(wanted[0]));
  for (const DeviceInfo& device : backend.devices) {
    if (std::to_string(device.index) == wanted) return &device;
  }
  for (const DeviceInfo& device : backend.devices) {
    if (!only_index && lower_case(device.name).find(wanted) != std::string::npos) return &device;
  }
  return nullptr;
}

/// Runs `question` in a process of its own. Throws Unavailable if the driver refuses, crashes or hangs.
std::vector<DeviceInfo> ask_driver(const std::function<std::vector<DeviceInfo>()>& question) {
  const auto ask = [&](const Watchdog&, const Crashes&) {
    Results answer;
    answer.context.devices = question();
    return answer;
  };
  const auto abandon = [](const std::string& reason) -> Results { throw Unavailable("its driver failed: " + reason); };
  std::vector<DeviceInfo> devices;
  if (!supervise({{ask, abandon}}, kProbeSeconds,
                 [&](size_t, const Results& answer) { devices = answer.context.devices; }))
    throw Interrupted();
  return devices;
}

/// Vulkan does not report a device's peak bandwidth, but CUDA may know the same card.
void share_peak_bandwidth(std::vector<DeviceInfo>& devices) {
  for (DeviceInfo& device : devices) {
    for (const DeviceInfo& other : devices) {
      if (other.name == device.name) device.peak_gb_per_s = std::max(device.peak_gb_per_s, other.peak_gb_per_s);
    }
  }
}

}  // namespace

std::vector<std::string> backend_names() {
  std::vector<std::string> names;
  for (const Provider& one : providers()) names.push_back(one.name);
  return names;
}

std::vector<BackendStatus> probe_backends(const std::vector<std::string>& names) {
  std::vector<BackendStatus> statuses;
  for (const std::string& name : names) {
    BackendStatus& status = statuses.emplace_back(BackendStatus{name, {}, {}});
    try {
      status.devices = ask_driver([&] { return provider(name).devices(); });
    } catch (const Unavailable& error) {
      status.why_missing = error.what();
    }
  }
  return statuses;
}

DeviceChoice choose_devices(const std::vector<std::string>& backends, const std::vector<std::string>& wanted) {
  std::vector<std::string> names = backends;
  for (const Provider& one : providers()) {
    if (backends.empty() && one.by_default) names.push_back(one.name);
  }
  DeviceChoice choice;
  std::vector<std::string> unmatched = wanted;
  std::vector<DeviceInfo> named;
  for (const BackendStatus& backend : probe_backends(names)) {
    if (backend.devices.empty()) {
      if (!backends.empty()) choice.missing.push_back(backend.name + ": " + backend.why_missing);
      continue;
    }
    std::map<int, DeviceInfo> own;
    for (const std::string& one : wanted) {
      const DeviceInfo* device = find_device(backend, one);
      if (device && own.emplace(device->index, *device).second) named.push_back(*device);
      if (device) std::erase(unmatched, one);
    }
    if (own.empty()) own[0] = default_device(backend);
    for (const auto& [index, device] : own) choice.devices.push_back(device);
  }
  if (!unmatched.empty() && choice.missing.empty()) {
    return {{}, {fmt::format("no device matches '{}'; `fusebench devices` lists them", unmatched.front())}};
  }
  if (backends.empty() && !wanted.empty()) choice.devices = named;
  if (backends.empty() && std::ranges::any_of(choice.devices, is_gpu))
    std::erase_if(choice.devices, std::not_fn(is_gpu));
  share_peak_bandwidth(choice.devices);
  return choice;
}

void drop_unopenable_devices(DeviceChoice& choice, const BackendOptions& options) {
  std::erase_if(choice.devices, [&](const DeviceInfo& device) {
    try {
      ask_driver([&] { return std::vector{open_backend(device, options)->device()}; });
      return false;
    } catch (const Unavailable& error) {
      choice.missing.push_back(fmt::format("{}: {} cannot be used: {}", device.backend, device.name, error.what()));
      return true;
    }
  });
}

std::unique_ptr<Backend> open_backend(const DeviceInfo& device, const BackendOptions& options) {
  return provider(device.backend).open(device, options);
}

}  // namespace fusebench
