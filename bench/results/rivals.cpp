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

/// ggml calls its devices "CUDA0: NAME".
bool is_ggml_on_device_of(const auto& other, const auto& own) {
  return other.backend == "ggml" && lower_case(other.device).starts_with(own.backend) &&
         other.device.ends_with(own.device);
}

/// In `eager` mode it waits for each chain and we do not, which is no fair race.
bool is_ggml_beside(const Row& other, const Row& fused) {
  return is_ggml_on_device_of(other, fused) && other.as_upstream.value_or(other.has_role(Role::fused)) &&
         other.mode == "graph";
}

bool renders_upstream_beside(const Row& other, const Row& fused) {
  if (std::tie(other.backend, other.device, other.device_index) !=
      std::tie(fused.backend, fused.device, fused.device_index))
    return false;
  return other.as_upstream == true && &other != &fused;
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
  fused.rival_speedup = speedup_over(*rival, fused);
}

}  // namespace

double speedup_over(const Row& rival, const Row& own) {
  return beyond_noise(stated_time(rival), stated_time(own), own.mode == "eager") / stated_time(own).median;
}

std::optional<Precision> class_met(const Row& row) { return precision_named(row.precision_class()); }

void set_rivals(std::vector<Row>& rows) {
  std::map<std::vector<std::string>, std::vector<Row*>> groups;
  for (Row& row : rows) {
    if (row.status == Status::pass && row.median_us > 0)
      groups[{row.case_name, row.mode.value_or(""), row.cache.value_or("")}].push_back(&row);
  }
  for (const auto& [key, peers] : groups) {
    for (Row* row : peers) {
      if (row->has_role(Role::fused) && row->backend != "ggml") set_rival(*row, peers);
    }
  }
}

void set_rivals(std::vector<TokenRow>& tokens) {
  for (TokenRow& own : tokens) {
    const auto ggml = std::ranges::find_if(tokens, [&](const TokenRow& other) {
      return other.model == own.model && other.calls == own.calls && !other.ops.empty() &&
             is_ggml_on_device_of(other, own);
    });
    if (ggml == tokens.end() || own.ops.empty()) continue;
    for (OpShare& share : own.ops) {
      const OpShare& theirs = *std::ranges::find(ggml->ops, share.op, &OpShare::op);
      share.upstream_launches = theirs.upstream_launches, share.upstream_us = theirs.upstream_us;
      share.saved_us = share.upstream_us - share.median_us;
    }
    own.ops_against = "ggml";
    rank_shares(own.ops);
  }
}

void rank_shares(std::vector<OpShare>& shares) {
  double time = 0, saving = 0;
  for (const OpShare& share : shares) time += share.upstream_us, saving += std::max(share.saved_us, 0.0);
  for (OpShare& share : shares) {
    share.time_share = share.upstream_us / time;
    share.saving_share = saving > 0 ? std::max(share.saved_us, 0.0) / saving : 0;
  }
  std::ranges::stable_sort(shares, std::greater(), &OpShare::saved_us);
}

}  // namespace fusebench
