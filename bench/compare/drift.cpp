#include "bench/compare/drift.hpp"

#include <algorithm>
#include <cmath>

namespace fusebench {
namespace {

struct Allowance {
  double least;  // a ratio that is allowed however still the floors were
  double scale;  // of the floors' movement
  double slack;  // the most that is allowed beyond the floors' own slowdown
  double most;   // the floors' movement that still counts as drift
};

constexpr Allowance kGraph = {1.01, 1, 1.1, 1.8};
// The host's scheduler and clock speed change in bursts, which can hit a row and miss its floor.
constexpr Allowance kEager = {1.25, 3, 1.7, 2.8};
// Mostly threads on the host and copies over the bus, of which no floor tells.
constexpr Allowance kHostFallback = {2, 3, 2.8, 2.8};
// Where no floor of the row's own is in both runs.
constexpr double kLeastWithoutFloor = 1.03;
// `--pdl auto` chooses by timing, so a near tie can go either way, and the choice moves the other variants too.
// It is worth up to a microsecond or two for each launch, and crowds some long kernels.
constexpr double kPdlMicroseconds = 2;
constexpr double kLeastForPdl = 1.3;
constexpr double kMostForPdl = 2;
// Not the largest, so that one disturbed case does not blunt the gate for all the others.
constexpr double kUsualQuantile = 0.9;

std::vector<std::string> group_of(const Row& row) {
  return {row.backend, row.device, row.mode.value_or(""), row.cache.value_or("")};
}

Allowance allowance_of(const Row& row) {
  return row.variant.starts_with("host_") && (row.variant == "host_fallback" || row.op == kTokenOp) ? kHostFallback
         : row.mode == "eager"                                                                      ? kEager
                                                                                                    : kGraph;
}

double movement(std::optional<double> before, std::optional<double> after) {
  return before > 0 && after > 0 ? std::log(*after / *before) : 0;
}

/// A floor with no kind is a plain copy, which is not the same measure as the floors' own kernels.
bool have_like_floors(const Row& before, const Row& after) {
  return before.floor_kind.has_value() == after.floor_kind.has_value();
}

/// Signed. The empty launch counts as far as launches make up the row's time.
double floor_movement(const Row& before, const Row& after) {
  const double launch_us = before.launches.value_or(1) * before.empty_launch_us.value_or(0);
  const double launch_share = before.median_us > 0 ? std::min(1.0, launch_us / *before.median_us) : 0;
  const double of_launch = launch_share * movement(before.empty_launch_us, after.empty_launch_us);
  const double of_floor = have_like_floors(before, after) ? movement(before.floor_us, after.floor_us) : 0;
  return std::abs(of_floor) > std::abs(of_launch) ? of_floor : of_launch;
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<size_t>(share * static_cast<double>(values.size() - 1))];
}

}  // namespace

Drift::Drift(const std::vector<RowPair>& pairs) {
  std::map<std::vector<std::string>, std::vector<double>> movements;
  for (const auto& [before, after] : pairs) {
    if (!before || !after || !before->median_us || !after->median_us || before->pdl != after->pdl) continue;
    movements[group_of(*after)].push_back(floor_movement(*before, *after));
  }
  for (auto& [group, values] : movements) {
    Usual& usual = usual_[group] = {0, quantile(values, kUsualQuantile), quantile(values, 0.5)};
    for (double& value : values) value = std::abs(value);
    usual.size = quantile(values, kUsualQuantile);
  }
}

Drift::Usual Drift::usual_for(const Row& row) const {
  const auto found = usual_.find(group_of(row));
  return found == usual_.end() ? Usual() : found->second;
}

double Drift::of(const RowPair& pair) const {
  const Row& before = *pair.before;
  const Row& after = *pair.after;
  const Allowance allowance = allowance_of(after);
  double least = allowance.least;
  if (before.pdl != after.pdl && before.median_us > 0) {
    const double by_launches =
        1 + kPdlMicroseconds * static_cast<double>(before.launches.value_or(1)) / *before.median_us;
    least = std::max(least, std::clamp(by_launches, kLeastForPdl, kMostForPdl));
  }
  if (after.op == kTokenOp || !have_like_floors(before, after)) least = std::max(least, kLeastWithoutFloor);
  // Two devices' floors differ because the devices do.
  if (before.device != after.device) return std::log(least);

  // Floors that moved show a restless machine, but only floors that slowed explain a slowdown, and only so far.
  const Usual usual = usual_for(after);
  const double own = floor_movement(before, after);
  const double explained = std::clamp(std::max(own, usual.slowdown), 0.0, std::log(allowance.most));
  const double restless = allowance.scale * std::max(std::abs(own), usual.size);
  return std::max(std::log(least), std::min(restless, explained + std::log(allowance.slack)));
}

std::optional<double> Drift::upheaval(const RowPair& pair) const {
  const double median = usual_for(*pair.after).median;
  return std::abs(median) > std::log(allowance_of(*pair.after).most) ? std::optional(std::exp(median)) : std::nullopt;
}

}  // namespace fusebench
