// What a user brings to a run: plug-ins, shaders and models.
#pragma once

#include <string>
#include <vector>

#include "bench/cli/selection.hpp"
#include "bench/run/backends.hpp"

namespace fusebench {

/// The flags' values, as they were typed.
struct Outside {
  std::vector<std::string> plugins;
  std::vector<std::string> shaders;
  std::string model_config;

  /// Loads them all. Throws UsageError.
  void add_to(Selection& selection, BackendOptions& backends) const;
  /// The same flags again, each after a space.
  std::string flags() const;
};

/// A message for each of the user's variants that none of these devices can run, so that no run passes without it.
std::vector<std::string> stranded_variants(const Selection& selection, const std::vector<DeviceInfo>& devices);

}  // namespace fusebench
