#include "bench/compare/slow_spots.hpp"

#include <algorithm>
#include <map>

#include "bench/report/labels.hpp"
#include "bench/results/devices.hpp"
#include "bench/results/rivals.hpp"

namespace fusebench {
namespace {

using Peers = std::vector<const Row*>;

/// The timed rows of each case, GPU, mode and cache state. ggml's variants are one graph written in several ways.
std::map<std::vector<std::string>, Peers> races_in(const Results& results) {
  std::map<std::vector<std::string>, Peers> races;
  for (const Row& row : results.rows) {
    if (!time_of(row) || row.backend == "ggml" || !is_gpu(results.context, row.backend, row.device)) continue;
    races[{row.case_name, row.backend, std::to_string(row.device_index.value_or(0)), condition_label(row)}].push_back(
        &row);
  }
  return races;
}

}  // namespace

SlowSpots::SlowSpots(const Results& results, double threshold_percent) {
  for (auto& [key, peers] : races_in(results)) {
    const auto found = std::ranges::find_if(peers, [](const Row* row) { return row->has_role(Role::fused); });
    if (found == peers.end()) continue;
    const Row* fused = *found;
    std::erase_if(peers, [&](const Row* row) { return row == fused || class_met(*row) > class_met(*fused); });
    if (peers.empty()) continue;
    ++judged_;
    const Row* fastest = std::ranges::min(peers, {}, &Row::median_us);
    const Estimate own = time_of(*fused).value(), theirs = time_of(*fastest).value();
    const Ratio ratio = ratio_of(theirs, own, 0);
    if (ratio.low > 1 + threshold_percent / 100 && speedup_over(*fastest, *fused) < 1)
      spots_.push_back({fused, fastest, ratio});
  }
  std::ranges::stable_sort(spots_, std::greater(), [](const Spot& spot) { return spot.ratio.value; });
}

Table SlowSpots::table() const {
  Table table{{{"case"}, {"on"}, {"timing"}, {"fused µs", kRight}, {"beaten by"}, {"µs", kRight}, {"by", kRight}}};
  for (const auto& [fused, faster, ratio] : spots_) {
    table.rows.push_back({fused->case_name, fused->backend, condition_label(*fused), format_figure(fused->median_us),
                          faster->variant, format_figure(faster->median_us), format_speedup(ratio.value)});
  }
  return table;
}

}  // namespace fusebench
