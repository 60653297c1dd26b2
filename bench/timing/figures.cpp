#include "bench/timing/figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace fusebench {
namespace {

/// Of the floor. A case whose picks are dead or repeated may need only half of the bytes that are counted.
constexpr double kImpossibleShare = 0.4;

std::optional<double> if_finite(double value) { return std::isfinite(value) ? std::optional(value) : std::nullopt; }

/// Finer than any of the clocks, and keeps result files short.
double shortened(double us) { return std::max(std::round(us * 1e4), 1.0) / 1e4; }

Row* find_timed(std::vector<Row>& rows, std::optional<Role> role) {
  const auto found = std::ranges::find_if(rows, [&](const Row& row) { return role && row.has_role(*role); });
  return found != rows.end() && found->median_us ? &*found : nullptr;
}

}  // namespace

void set_verdict(Row& row, const Verdict& verdict) {
  row.status = verdict.failure ? Status::fail : Status::pass;
  row.reason = verdict.failure;
  row.max_error_ratio = if_finite(verdict.max_error_ratio);
  row.nmse = if_finite(verdict.nmse);
  row.precision_met = row.known_loss = std::nullopt;
  row.untested_share = verdict.untested_share;
  if (verdict.failure) return;
  row.precision_met = name_of(verdict.met.precision);
  if (verdict.met.precision == Precision::f32 && verdict.met.softplus != SoftplusLoss::none)
    row.known_loss = "softplus";
}

void set_refusal(Row& row, const Refusal& refusal) {
  row.status = Status::unsupported;
  row.reason = refusal.what();
  row.outside_domain = dynamic_cast<const OutsideDomain*>(&refusal) != nullptr;
  row.max_error_ratio = row.nmse = row.untested_share = std::nullopt;
  row.precision_met = row.known_loss = std::nullopt;
}

void set_times(Row& row, std::vector<double> samples_us, int64_t bytes, int64_t tokens) {
  for (double& sample : samples_us) sample = shortened(sample);
  const Estimate time = estimate_median(samples_us);
  row.samples_us = std::move(samples_us);
  row.median_us = time.median;
  row.ci_low_us = time.low;
  row.ci_high_us = time.high;
  row.bytes = bytes;
  row.gb_per_s = static_cast<double>(bytes) / time.median * 1e-3;
  row.tokens_per_s = static_cast<double>(tokens) / time.median * 1e6;
}

void set_floors(Row& row, const FloorTimes& floors) {
  if (floors.usual_launch) row.empty_launch_us = shortened(*floors.usual_launch);
  if (!floors.memory) return;
  const auto raise_to = [&](std::optional<double> floor, const char* kind) {
    if (!floor || shortened(*floor) <= row.floor_us) return;
    row.floor_us = shortened(*floor);
    if (floors.has_own_kernel) row.floor_kind = kind;
  };
  raise_to(floors.launch, "launch");
  raise_to(floors.memory, "memory");
  if (!floors.has_own_kernel && row.floor_us > row.median_us) row.floor_us.reset();  // a copy that is beaten is none
  if (row.precision == "f32") raise_to(floors.arithmetic, "arithmetic");             // short operands multiply faster
}

std::optional<std::string> impossible_time(const Estimate& time, const FloorTimes& floors) {
  if (!floors.has_own_kernel || !floors.memory || time.high >= kImpossibleShare * *floors.memory) return std::nullopt;
  return fmt::format(
      "it was timed at {:.3g} µs, where merely moving the op's bytes takes {:.3g}: the timed repeats "
      "cannot have done the work",
      time.median, *floors.memory);
}

void warn_if_doubtful(Row& row, const DeviceInfo& device) {
  if (row.median_us && device.kind != DeviceKind::gpu) row.warning = "not a GPU's time";
  if (row.cache == "cold" && device.peak_gb_per_s > 0 && row.gb_per_s > device.peak_gb_per_s) {
    row.warning = fmt::format("above the device's peak of {:.0f} GB/s, so not truly cold", device.peak_gb_per_s);
  }
}

void set_savings(std::vector<Row>& rows, const Baselines& baselines) {
  for (Row& row : rows) {
    const std::optional<Role> role =
        row.backend == "ggml" && baselines.on_ggml ? baselines.on_ggml : baselines.upstream;
    row.as_upstream = role && row.has_role(*role);
  }
  Row* fused = find_timed(rows, Role::fused);
  const Row* baseline = find_timed(rows, baselines.saving);
  if (!fused || !baseline) return;
  const Estimate time = estimate_median(fused->samples_us);
  const double before = beyond_noise(estimate_median(baseline->samples_us), time, fused->mode == "eager");
  fused->baseline = baseline->variant;
  fused->speedup = before / time.median;
  fused->saved_us = before - time.median;
  if (before != time.median && baseline->launches && fused->launches && fused->empty_launch_us)
    fused->launch_saved_us = static_cast<double>(*baseline->launches - *fused->launches) * *fused->empty_launch_us;
}

}  // namespace fusebench
