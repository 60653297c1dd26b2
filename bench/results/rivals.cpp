#include "bench/results/rivals.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "bench/results/statistics.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

Estimate stated_time(const Row& row) {
  const double median = row.median_us.value_or(0);
  return {median, row.ci_low_us.value_or(median), row.ci_high_us.value_or(median)};
}

/// ggml calls its devices "CUDA0: NAME". In `eager` mode it waits for each chain and we do not, which is no fair race.
bool is_ggml_beside(const Row& other, const Row& fused) {
  return other.backend == "ggml" && other.as_upstream.value_or(other.variant == "fused") && other.mode == "graph" &&
         lower_case(other.device).starts_with(fused.backend) && other.device.ends_with(fused.device);
}

bool renders_upstream_beside(const Row& other, const Row& fused) {
  if (std::tie(other.backend, other.device, other.device_index) !=
      std::tie(fused.backend, fused.device, fused.device_index))
    return false;
  return other.as_upstream == true;
}

void set_rival(Row& fused, const std::vector<Row*>& peers) {
  const auto find = [&](bool (*fits)(const Row&, const Row&)) -> const Row* {
    const auto found = std::ranges::find_if(peers, [&](const Row* other) { return fits(*other, fused); });
    return found == peers.end() ? nullptr : *found;
  };
  const Row* ggml = find(is_ggml_beside);
  const Row* rival = ggml ? ggml : find(renders_upstream_beside);
  // A file whose rows are not marked has only its baseline to offer.
  if (!rival && !fused.as_upstream && fused.speedup) {
    fused.rival = fused.baseline;
    fused.rival_us = *fused.speedup * stated_time(fused).median;
    fused.rival_speedup = fused.speedup;
  }
  if (!rival) return;
  fused.rival = ggml ? "ggml" : "upstream, as we render it (" + rival->variant + ")";
  fused.rival_us = rival->median_us;
  fused.rival_speedup =
      beyond_noise(stated_time(*rival), stated_time(fused), fused.mode == "eager") / stated_time(fused).median;
}

}  // namespace

void set_rivals(std::vector<Row>& rows) {
  std::map<std::vector<std::string>, std::vector<Row*>> groups;
  for (Row& row : rows) {
    if (row.status == Status::pass && row.median_us > 0)
      groups[{row.case_name, row.mode.value_or(""), row.cache.value_or("")}].push_back(&row);
  }
  for (const auto& [key, peers] : groups) {
    for (Row* row : peers) {
      if (row->variant == "fused" && row->backend != "ggml") set_rival(*row, peers);
    }
  }
}

}  // namespace fusebench
