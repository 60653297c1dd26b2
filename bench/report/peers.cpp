#include "bench/report/peers.hpp"

#include <algorithm>
#include <tuple>

#include "bench/results/rivals.hpp"

namespace fusebench {

std::vector<PeerRace> peer_races(const Results& results, const Overview& overview) {
  using Track = std::tuple<std::string, std::string, std::string>;
  std::map<Track, const Row*> fused;
  std::map<std::pair<Track, std::optional<Precision>>, const Row*> fastest;
  for (const Row& row : results.rows) {
    if (row.status != Status::pass || row.median_us <= 0 || row.mode != overview.mode || row.cache != overview.cache)
      continue;
    const Track track = {row.case_name, row.backend, row.device};
    if (row.has_role(Role::fused)) fused[track] = &row;
    if (!row.has_role(Role::user)) continue;
    const Row*& best = fastest[{track, class_met(row)}];
    if (best == nullptr || row.median_us < best->median_us) best = &row;
  }
  std::vector<PeerRace> races;
  for (const auto& [key, peer] : fastest) {
    const auto own = fused.find(key.first);
    if (own != fused.end()) races.push_back({peer, own->second, speedup_over(*peer, *own->second)});
  }
  std::ranges::stable_sort(
      races, {}, [](const PeerRace& race) { return std::tie(race.fused->op, race.fused->model, race.fused->bytes); });
  return races;
}

}  // namespace fusebench
