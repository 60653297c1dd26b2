// What a user brings to a run: chains, plug-ins, shaders, Python files, models and builds of ggml.
#pragma once

#include <string>
#include <vector>

#include "bench/cli/selection.hpp"
#include "bench/run/session.hpp"

namespace fusebench {

/// The flags' values, as they were typed.
struct UserFiles {
  std::vector<std::string> chains;  // files and folders
  std::vector<std::string> plugins;
  std::vector<std::string> shaders;
  std::vector<std::string> python_files;
  std::string model_config;
  std::vector<std::string> ggml_builds;  // the base first, if there are two
  bool compares_fusion = false;

  bool uses_ggml() const { return !ggml_builds.empty() || compares_fusion; }
  /// Loads them all, and names the backends that Python files need if none is named. Throws UsageError.
  void add_to(Selection& selection, RunSettings& settings, std::vector<std::string>& backend_names) const;
  /// The same flags again, each after a space. ggml's depend on the row, and are left out.
  std::string flags() const;
};

/// A message for each of the user's variants that none of these devices can run, so that no run passes without it.
std::vector<std::string> stranded_variants(const Selection& selection, const std::vector<DeviceInfo>& devices);

}  // namespace fusebench
