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

}  // namespace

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
