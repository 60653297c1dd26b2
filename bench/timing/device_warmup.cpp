#include "bench/timing/device_warmup.hpp"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.hpp"
#include "core/stopwatch.hpp"

namespace fusebench {
namespace {

constexpr int64_t kProbeBytes = 128 * kMiB;
constexpr size_t kProbeRepeats = 16;
/// Clocks rise in steps with long plateaus, so a steady time does not show that they are up.
constexpr double kLongestSeconds = 0.8;
constexpr double kAwakeMargin = 1.1;

}  // namespace

void DeviceWarmup::warm_up() {
  if (backend_.device().kind != DeviceKind::gpu) return;
  if (!probe_) {
    memory_ = backend_.allocate(kProbeBytes, Place::device);
    const Step read{"evict", {{"src", View::dense(DType::f32, {kProbeBytes / 4})}}, {}};
    probe_ = backend_.record({.steps = {read}, .bases = std::vector<int64_t>(kProbeRepeats, 0)}, *memory_);
  }
  double fastest = HUGE_VAL;
  for (const Stopwatch busy; busy.seconds() < kLongestSeconds && fastest > kAwakeMargin * best_seconds_;) {
    fastest = std::min(fastest, probe_->replay());
  }
  best_seconds_ = best_seconds_ > 0 ? std::min(best_seconds_, fastest) : fastest;
}

}  // namespace fusebench
