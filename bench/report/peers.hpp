#pragma once

#include "bench/report/overview.hpp"

namespace fusebench {

/// A kernel that the user brought, beside `fused` on the same case and device.
struct PeerRace {
  const Row* peer;
  const Row* fused;
  double speedup;  // of `fused`: below 1 the peer wins, and 1 is inside the noise
};

/// For each case and device, the fastest peer of each precision class, in the overview's mode and cache state.
std::vector<PeerRace> peer_races(const Results& results, const Overview& overview);

}  // namespace fusebench
