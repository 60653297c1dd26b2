#include "bench/compare/drift.hpp"

#include <algorithm>
#include <cmath>

namespace fusebench {
namespace {

struct Allowance {
  double least;  // a ratio that is allowed however still the floors were
  double scale;  // of the floors' movement
};

constexpr Allowance kGraph = {1.01, 1};
// The host's scheduler and clock speed change in bursts, which can hit a row and miss its floor.
constexpr Allowance kEager = {1.25, 3};
// Mostly threads on the host and copies over the bus, of which no floor tells.
constexpr Allowance kHostFallback = {2, 3};
// `--pdl auto` chooses by timing, so a near tie can go either way, and the choice moves the other variants too.
constexpr double kOtherPdlSetting = 2;
// Not the largest, so that one disturbed case does not blunt the gate for all the others.
constexpr double kUsualQuantile = 0.9;

std::vector<std::string> group_of(const Row& row) {
  return {row.backend, row.device, row.mode.value_or(""), row.cache.value_or("")};
}

double movement(std::optional<double> before, std::optional<double> after) {
  return before > 0 && after > 0 ? std::abs(std::log(*after / *before)) : 0;
}

/// The empty launch counts as far as launches make up the row's time.
double floor_movement(const Row& before, const Row& after) {
  const double launch_us = before.launches.value_or(1) * before.empty_launch_us.value_or(0);
  const double launch_share = before.median_us > 0 ? std::min(1.0, launch_us / *before.median_us) : 0;
  return std::max(movement(before.floor_us, after.floor_us),
                  launch_share * movement(before.empty_launch_us, after.empty_launch_us));
}

}  // namespace

Drift::Drift(const std::vector<RowPair>& pairs) {
  std::map<std::vector<std::string>, std::vector<double>> movements;
  for (const auto& [before, after] : pairs) {
    if (!before || !after || !before->median_us || !after->median_us || before->pdl != after->pdl) continue;
    movements[group_of(*after)].push_back(floor_movement(*before, *after));
  }
  for (auto& [group, values] : movements) {
    std::ranges::sort(values);
    usual_[group] = values[static_cast<size_t>(kUsualQuantile * (values.size() - 1))];
  }
}

double Drift::of(const RowPair& pair) const {
  const Row& before = *pair.before;
  const Row& after = *pair.after;
  const Allowance allowance = after.variant == "host_fallback" ? kHostFallback
                              : after.mode == "eager"          ? kEager
                                                               : kGraph;
  const double least = std::log(before.pdl == after.pdl ? allowance.least : kOtherPdlSetting);
  // Two devices' floors differ because the devices do.
  if (before.device != after.device) return least;
  const auto usual = usual_.find(group_of(after));
  const double moved = std::max(floor_movement(before, after), usual == usual_.end() ? 0 : usual->second);
  return std::max(least, allowance.scale * moved);
}

}  // namespace fusebench
