#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/backend.hpp"

namespace fusebench {

enum class Cache { warm, cold };

inline std::string name_of(Mode mode) { return mode == Mode::graph ? "graph" : "eager"; }
inline std::string name_of(Cache cache) { return cache == Cache::warm ? "warm" : "cold"; }

struct TimingSettings {
  std::vector<Mode> modes = {Mode::graph, Mode::eager};
  std::vector<Cache> caches = {Cache::warm, Cache::cold};
  std::optional<bool> pdl;  // empty for `auto`
  int repetitions = 11;
  bool aggregates_only = false;
  int64_t assumed_l2_bytes = 64 * kMiB;  // where the API does not tell

  int64_t l2_bytes(const DeviceInfo& device) const { return device.l2_bytes > 0 ? device.l2_bytes : assumed_l2_bytes; }
};

}  // namespace fusebench
