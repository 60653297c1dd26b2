// What every kernel of hc_comb shares.
#pragma once

#include <cstdint>

namespace fusebench {

constexpr int kCombStreams = 4;
constexpr int kCombSize = kCombStreams * kCombStreams;
/// A token's mixes are those of the two gates, and then those of the comb. Each of the three has a scale.
constexpr int kFirstCombMix = 2 * kCombStreams;
constexpr int kCombScale = 2;
constexpr int64_t kMostCombRounds = 1000;

}  // namespace fusebench
