#include "bench/timing/figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/results/statistics.hpp"

namespace fusebench {
namespace {

std::optional<double> if_finite(double value) { return std::isfinite(value) ? std::optional(value) : std::nullopt; }

/// Finer than any of the clocks, and keeps result files short.
double shortened(double us) { return std::max(std::round(us * 1e4), 1.0) / 1e4; }

Row* find_timed(std::vector<Row>& rows, std::string_view variant) {
  const auto found = std::ranges::find(rows, variant, &Row::variant);
  return found != rows.end() && found->median_us ? &*found : nullptr;
}

}  // namespace

void set_verdict(Row& row, const Verdict& verdict) {
  row.status = verdict.failure ? Status::fail : Status::pass;
  row.reason = verdict.failure;
  row.max_error_ratio = if_finite(verdict.max_error_ratio);
  row.nmse = if_finite(verdict.nmse);
}

void set_refusal(Row& row, const Refusal& refusal) {
  row.status = Status::unsupported;
  row.reason = refusal.what();
  row.outside_domain = dynamic_cast<const OutsideDomain*>(&refusal) != nullptr;
  row.max_error_ratio = row.nmse = std::nullopt;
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

void set_floors(Row& row, std::optional<double> empty_us, std::optional<double> traffic_us) {
  if (empty_us) row.empty_launch_us = shortened(*empty_us);
  if (traffic_us) row.floor_us = shortened(std::max(*traffic_us, empty_us.value_or(0)));
}

void warn_if_doubtful(Row& row, const DeviceInfo& device) {
  if (row.median_us && device.kind != DeviceKind::gpu) row.warning = "not a GPU's time";
  if (row.cache == "cold" && device.peak_gb_per_s > 0 && row.gb_per_s > device.peak_gb_per_s) {
    row.warning = fmt::format("above the device's peak of {:.0f} GB/s, so not truly cold", device.peak_gb_per_s);
  }
}

void set_savings(std::vector<Row>& rows) {
  Row* fused = find_timed(rows, "fused");
  for (const char* name : {"unfused", "host_fallback", "simple"}) {
    const Row* baseline = find_timed(rows, name);
    if (!fused || !baseline) continue;
    fused->baseline = name;
    fused->speedup = *baseline->median_us / *fused->median_us;
    fused->saved_us = *baseline->median_us - *fused->median_us;
    if (baseline->variant != "host_fallback" && baseline->launches && fused->launches && fused->empty_launch_us) {
      fused->launch_saved_us = static_cast<double>(*baseline->launches - *fused->launches) * *fused->empty_launch_us;
    }
    return;
  }
}

}  // namespace fusebench
