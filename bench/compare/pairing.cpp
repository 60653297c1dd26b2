#include "bench/compare/pairing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/errors.hpp"

namespace fusebench {
namespace {

using DevicesByBackend = std::map<std::string, std::set<std::string>>;

DevicesByBackend devices_of(const Results& results) {
  DevicesByBackend devices;
  for (const Row& row : results.rows) devices[row.backend].insert(row.device);
  return devices;
}

bool stands_for_all(const Row& row) { return row.status != Status::pass && !row.mode; }

Results token_rows_of(const Results& results, bool knows_pdl) {
  Results tokens;
  for (const TokenRow& token : results.model_view) {
    Row& row = tokens.rows.emplace_back();
    row.case_name = fmt::format("{}: {}", token.model, token.calls);
    row.op = kTokenOp;
    row.model = token.model;
    row.variant = token.level == "host_share" ? fmt::format("host_share of {}", token.host_calls) : token.level;
    row.backend = token.backend;
    row.device = token.device;
    row.status = Status::pass;
    row.mode = token.mode;
    row.cache = "cold";
    if (knows_pdl) row.pdl = token.pdl;
    row.launches = token.launches;
    row.samples_us = token.samples_us;
    row.median_us = token.median_us;
    row.ci_low_us = token.ci_low_us;
    row.ci_high_us = token.ci_high_us;
    row.warning = token.warning;
  }
  return tokens;
}

}  // namespace

std::array<Results, 2> token_rows(const Results& base, const Results& next) {
  const auto knows_pdl = [](const Results& results) {
    return std::ranges::all_of(results.model_view, [](const TokenRow& token) { return token.pdl.has_value(); });
  };
  const bool both_know = knows_pdl(base) && knows_pdl(next);
  return {token_rows_of(base, both_know), token_rows_of(next, both_know)};
}

std::vector<RowPair> pair_rows(const Results& base, const Results& next) {
  DevicesByBackend base_devices = devices_of(base);
  DevicesByBackend next_devices = devices_of(next);
  const auto key_of = [&](const Row& row) {
    const bool has_several = base_devices[row.backend].size() > 1 || next_devices[row.backend].size() > 1;
    return std::tuple(row.case_name, row.backend, row.variant, has_several ? row.device : "");
  };
  std::map<std::tuple<std::string, std::string, std::string, std::string>, std::vector<const Row*>> candidates;
  for (const Row& row : next.rows) candidates[key_of(row)].push_back(&row);

  std::vector<RowPair> pairs;
  std::set<const Row*> paired;
  for (const Row& before : base.rows) {
    const std::vector<const Row*>& rows = candidates[key_of(before)];
    const auto is_twin = [&](const Row* row) {
      return row->mode == before.mode && row->cache == before.cache && !paired.contains(row);
    };
    const auto stands_in = [&](const Row* row) { return stands_for_all(*row) || stands_for_all(before); };
    auto found = std::ranges::find_if(rows, is_twin);
    if (found == rows.end()) found = std::ranges::find_if(rows, stands_in);
    pairs.push_back({&before, found == rows.end() ? nullptr : *found});
    paired.insert(pairs.back().after);
  }
  for (const Row& after : next.rows) {
    if (!paired.contains(&after)) pairs.push_back({nullptr, &after});
  }
  return pairs;
}

void require_same_devices(const Results& base, const Results& next) {
  const DevicesByBackend next_devices = devices_of(next);
  for (const auto& [backend, names] : devices_of(base)) {
    const auto found = next_devices.find(backend);
    if (found == next_devices.end() || std::ranges::find_first_of(names, found->second) != names.end()) continue;
    throw UsageError(
        fmt::format("the runs are from different devices: {} ran on '{}' in BASE and on '{}' in NEW; "
                    "--allow-different-devices compares them anyway, and gates on the checks alone",
                    backend, fmt::join(names, "', '"), fmt::join(found->second, "', '")));
  }
}

}  // namespace fusebench
