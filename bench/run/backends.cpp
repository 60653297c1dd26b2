#include "bench/run/backends.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/results/devices.hpp"
#include "bench/run/supervisor.hpp"
#include "cases/cards.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr double kProbeSeconds = 60;

struct Provider {
  std::string name;
  bool by_default;
  std::vector<DeviceInfo> (*devices)(const BackendOptions&);
  std::unique_ptr<Backend> (*open)(const DeviceInfo&, const BackendOptions&);
};

const std::vector<Provider>& providers() {
  using Options = const BackendOptions&;
  static const std::vector<Provider> all = {
      {"cpu", true, [](Options) { return std::vector{cpu::device()}; },
       [](const DeviceInfo&, Options options) { return cpu::open(options.cpu_kernels, options.cpu_binders); }},
      {"cuda", true, [](Options) { return cuda::devices(); },
       [](const DeviceInfo& device, Options options) { return cuda::open(device, options.cuda_planners); }},
      {"vulkan", true, [](Options) { return vulkan::devices(); },
       [](const DeviceInfo& device, Options options) { return vulkan::open(device, options.vulkan); }},
      {"ggml", false, [](Options options) { return ggml::devices(options.ggml); },
       [](const DeviceInfo& device, Options options) { return ggml::open(device, options.ggml); }},
  };
  return all;
}

const Provider& provider(const std::string& name) { return *std::ranges::find(providers(), name, &Provider::name); }

bool is_a_gpu(const DeviceInfo& device) { return device.kind == DeviceKind::gpu; }

const DeviceInfo& default_device(const BackendStatus& backend) {
  const auto gpu = std::ranges::find_if(backend.devices, is_a_gpu);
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

using Question = std::function<std::vector<DeviceInfo>()>;

/// Runs each question in a process of its own. One whose driver refuses, crashes or hangs has no devices, and says why.
std::vector<BackendStatus> ask_drivers(const std::vector<Question>& questions) {
  const auto refusal = [](const std::string& reason) {
    Results answer;
    answer.rows.emplace_back().reason = reason;
    return answer;
  };
  std::vector<Task> tasks;
  for (const Question& question : questions) {
    const auto ask = [&](const Watchdog&, const Crashes&) {
      try {
        Results answer;
        answer.context.devices = question();
        return answer;
      } catch (const Unavailable& error) {
        return refusal(error.what());
      }
    };
    const auto abandon = [&](const std::string& reason) { return refusal("its driver failed: " + reason); };
    tasks.push_back({.run = ask, .abandon = abandon, .worker = static_cast<int>(tasks.size()), .shares_cores = false});
  }
  std::vector<BackendStatus> answers;
  const auto take = [&](size_t, const Results& answer) {
    answers.push_back({"", answer.context.devices, answer.rows.empty() ? "" : answer.rows[0].reason.value_or("")});
  };
  if (!supervise(tasks, kProbeSeconds, take)) throw Interrupted();
  return answers;
}

/// Vulkan does not report a device's peak bandwidth, but CUDA may know the same card.
void share_peak_bandwidth(std::vector<DeviceInfo>& devices) {
  for (DeviceInfo& device : devices) {
    for (const DeviceInfo& other : devices) {
      if (other.name == device.name) device.peak_gb_per_s = std::max(device.peak_gb_per_s, other.peak_gb_per_s);
    }
  }
}

/// After each of ggml's devices, the same one as that side has it.
void add_side(const std::string& side, const ggml::Options& options, DeviceChoice& choice) {
  const BackendStatus status = ask_drivers({[&] { return ggml::devices(options, side); }})[0];
  std::vector<DeviceInfo> all;
  for (const DeviceInfo& device : choice.devices) {
    all.push_back(device);
    if (device.backend != "ggml" || !device.side.empty()) continue;
    const auto same = std::ranges::find(status.devices, device.name, &DeviceInfo::name);
    if (same == status.devices.end()) {
      choice.missing.push_back(
          fmt::format("ggml, {}: {}", side, status.devices.empty() ? status.why_missing : "it has no " + device.name));
      continue;
    }
    DeviceInfo& added = all.emplace_back(*same);
    added.name = name_on_side(device.name, side), added.side = side;
  }
  choice.devices = all;
}

}  // namespace

std::vector<std::string> backend_names() {
  std::vector<std::string> names;
  for (const Provider& one : providers()) names.push_back(one.name);
  return names;
}

std::vector<BackendStatus> probe_backends(const std::vector<std::string>& names, const BackendOptions& options) {
  std::vector<Question> questions;
  questions.reserve(names.size());
  for (const std::string& name : names) questions.emplace_back([&] { return provider(name).devices(options); });
  std::vector<BackendStatus> statuses = ask_drivers(questions);
  for (size_t index = 0; index < names.size(); ++index) statuses[index].name = names[index];
  return statuses;
}

DeviceChoice choose_devices(const std::vector<std::string>& backends, const std::vector<std::string>& wanted,
                            const BackendOptions& options) {
  std::vector<std::string> names = backends;
  for (const Provider& one : providers()) {
    if (backends.empty() && one.by_default) names.push_back(one.name);
  }
  DeviceChoice choice;
  std::vector<std::string> unmatched = wanted;
  std::vector<DeviceInfo> named;
  for (const BackendStatus& backend : probe_backends(names, options)) {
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
  if (backends.empty() && std::ranges::any_of(choice.devices, is_a_gpu))
    std::erase_if(choice.devices, std::not_fn(is_a_gpu));
  share_peak_bandwidth(choice.devices);
  for (const std::string& side : options.ggml.sides()) add_side(side, options.ggml, choice);
  return choice;
}

bool cap_devices(std::vector<DeviceInfo>& devices, const std::vector<std::string>& words) {
  const Caps caps = parse_caps(words);
  bool has_capped = false;
  for (DeviceInfo& device : devices) {
    if (device.backend != "cuda" && device.backend != "vulkan") continue;
    device.caps = caps;
    device.name += lower_case(fmt::format(" (capped to {})", fmt::join(words, ",")));
    device.has_pdl &= caps.architecture >= cuda::kFirstArchitectureWithPdl;
    has_capped = true;
  }
  return has_capped;
}

std::unique_ptr<Backend> open_backend(const DeviceInfo& device, const BackendOptions& options) {
  return provider(device.backend).open(device, options);
}

}  // namespace fusebench
