#pragma once

#include <functional>

#include "bench/check/answer_key.hpp"
#include "bench/results/results.hpp"
#include "bench/timing/settings.hpp"
#include "bench/timing/timing_rig.hpp"
#include "cases/chain.hpp"

namespace fusebench {

/// Long enough that the timer's own cost is under 1%.
constexpr double kMinSampleSeconds = 1e-3;

/// Told which variant is about to run, so that a crash or a hang can be laid at its door.
using Announce = std::function<void(const std::string& variant)>;

/// A variant that passed its check.
struct Contender {
  Row row;
  Chain chain;
  Allowance allowance;
  std::optional<std::string> graph_obstacle = {};
  bool is_prepared = false;  // it runs on copies of its own, which may be smaller, and which it may overwrite
};

/// The cache states that a device runs, of those asked for.
std::vector<Cache> caches_for(const DeviceInfo& device, const TimingSettings& settings);

/// For `auto`: whether to use programmatic dependent launch, judging by this program.
bool choose_pdl(DeviceLink& link, Program program, Memory& memory, const TimingSettings& settings);

/// The contenders on one device.
struct Entry {
  TimingRig& rig;
  std::vector<Contender> contenders;
  Announce announce;
};

/// Times the contenders beside their device's floors, with all samples interleaved, and adds a row for each mode and
/// cache state. Several entries are sides of one GPU.
void time_case(const std::vector<Entry>& entries, AnswerKey& key, const TimingSettings& settings, Results& results);

}  // namespace fusebench
