// NVML comes with the driver, and its header does not, so the few calls that are needed are declared here.
#include "bench/timing/gpu_monitor.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "bench/results/devices.hpp"

namespace fusebench {
namespace {

constexpr int kSmClock = 1;
constexpr int kMemoryClock = 2;
constexpr std::pair<uint64_t, const char*> kThrottleReasons[] = {
    {0x04, "power cap"}, {0x08, "hardware slowdown"}, {0x60, "temperature"}, {0x80, "power brake"}};
/// Many cards rest against their power cap a step or two under their boost clock.
constexpr double kSlowedShare = 0.9;
constexpr double kAskEverySeconds = 0.05;

struct ProcessInfo {
  unsigned pid;
  unsigned long long memory_bytes;
  unsigned gpu_instance, compute_instance;
};

/// Whether the call exists and succeeded.
template <class... Arguments>
bool nvml(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  void* function = library ? dlsym(library, name) : nullptr;
  return function && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

std::string text_of(const char* call, void* card) {
  std::array<char, 96> text{};
  nvml(call, card, text.data(), static_cast<unsigned>(text.size()));
  return text.data();
}

/// By its UUID; where the API gives none, by a name that only one card has.
void* find_card(const DeviceInfo& device) {
  unsigned count = 0;
  if (device.kind != DeviceKind::gpu || !nvml("nvmlInit_v2") || !nvml("nvmlDeviceGetCount_v2", &count)) return nullptr;
  std::vector<void*> matches;
  for (unsigned index = 0; index < count; ++index) {
    void* card = nullptr;
    if (!nvml("nvmlDeviceGetHandleByIndex_v2", index, &card)) continue;
    std::string uuid = text_of("nvmlDeviceGetUUID", card);
    std::erase(uuid, '-');
    const std::string name = text_of("nvmlDeviceGetName", card);
    if (device.uuid.empty() ? !name.empty() && device.name.ends_with(name_on_side(name, device.side))
                            : uuid.ends_with(device.uuid))
      matches.push_back(card);
  }
  return matches.size() == 1 ? matches[0] : nullptr;
}

std::optional<int64_t> clock_of(void* card, int which) {
  unsigned mhz = 0;
  return nvml("nvmlDeviceGetClockInfo", card, which, &mhz) ? std::optional<int64_t>(mhz) : std::nullopt;
}

std::optional<std::set<unsigned>> processes_of(const char* call, void* card) {
  std::array<ProcessInfo, 256> found{};
  unsigned count = found.size();
  if (!nvml(call, card, &count, found.data())) return std::nullopt;
  std::set<unsigned> pids;
  for (const ProcessInfo& process : std::span(found).first(count)) pids.insert(process.pid);
  return pids;
}

std::string reasons_in_words(uint64_t bits) {
  std::vector<const char*> words;
  for (const auto& [mask, name] : kThrottleReasons) {
    if (bits & mask) words.push_back(name);
  }
  return fmt::format("{}", fmt::join(words, ", "));
}

std::optional<int64_t> lower(std::optional<int64_t> a, std::optional<int64_t> b) {
  return a && b ? std::min(a, b) : std::max(a, b);
}

}  // namespace

void GpuConditions::merge(const GpuConditions& other) {
  sm_mhz = lower(sm_mhz, other.sm_mhz);
  memory_mhz = lower(memory_mhz, other.memory_mhz);
  throttle_reasons |= other.throttle_reasons;
  was_slowed |= other.was_slowed;
  other_processes = std::max(other_processes, other.other_processes);
  was_shared |= other.was_shared;
}

std::optional<std::string> GpuConditions::warning() const {
  if (was_shared) return "timed while another process used the GPU";
  if (!was_slowed) return std::nullopt;
  return fmt::format("timed while the GPU was throttled to {} MHz ({})", sm_mhz.value_or(0),
                     reasons_in_words(throttle_reasons));
}

void GpuConditions::describe_in(Row& row) const {
  row.sm_clock_mhz = sm_mhz;
  row.memory_clock_mhz = memory_mhz;
  if (std::string reasons = reasons_in_words(throttle_reasons); !reasons.empty()) row.throttling = std::move(reasons);
  row.other_processes = other_processes;
  row.warning = warning();
}

GpuMonitor::GpuMonitor(const DeviceInfo& device, OwnProcesses own) : card_(find_card(device)), own_(std::move(own)) {}

const GpuConditions& GpuMonitor::read() {
  if (!card_ || (since_asked_ && since_asked_->seconds() < kAskEverySeconds)) return latest_;
  unsigned long long reasons = 0;
  nvml("nvmlDeviceGetCurrentClocksThrottleReasons", card_, &reasons);
  latest_ = {.sm_mhz = clock_of(card_, kSmClock),
             .memory_mhz = clock_of(card_, kMemoryClock),
             .throttle_reasons = reasons,
             .other_processes = {}};
  fastest_mhz_ = std::max(fastest_mhz_, latest_.sm_mhz.value_or(0));
  latest_.was_slowed =
      !reasons_in_words(reasons).empty() && latest_.sm_mhz && latest_.sm_mhz < kSlowedShare * fastest_mhz_;
  count_processes();
  since_asked_.emplace();
  return latest_;
}

/// In a container NVML may give the host's process ids, so our own can be counted but not always found.
void GpuMonitor::count_processes() {
  const auto computing = processes_of("nvmlDeviceGetComputeRunningProcesses_v3", card_);
  if (!computing) return;
  std::set<unsigned> all = processes_of("nvmlDeviceGetGraphicsRunningProcesses_v3", card_).value_or(*computing);
  all.insert(computing->begin(), computing->end());
  const std::set<int> own = own_();
  const auto only_draws = [&](int process) { return all.contains(process) && !computing->contains(process); };
  latest_.other_processes = std::max<int64_t>(std::ssize(all) - std::ssize(own), 0);
  latest_.was_shared = std::ssize(*computing) > std::ssize(own) - std::ranges::count_if(own, only_draws);
}

}  // namespace fusebench
