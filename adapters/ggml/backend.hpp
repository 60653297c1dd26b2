// A user's own build of ggml, as a backend. Each open device is a process of its own.
#pragma once

#include <memory>
#include <vector>

#include "adapters/ggml/build.hpp"
#include "core/backend.hpp"

namespace fusebench::ggml {

/// The sides that a build can be set against.
inline const std::string kBase = "base", kFusionOff = "fusion off";

struct Options {
  std::optional<Build> build;  // empty for the default one
  std::optional<Build> base;
  bool with_fusion_off = false;
  Numerics declared;  // allowed on top of what upstream's kernels are known to lose

  std::vector<std::string> sides() const;
  /// The flags that run one side again, each after a space.
  std::string flags(const std::string& side) const;
};

/// GPUs first. Throws Unavailable if there is no build, or it cannot be loaded.
std::vector<DeviceInfo> devices(const Options& options, const std::string& side = {});

std::unique_ptr<Backend> open(const DeviceInfo& device, const Options& options);

}  // namespace fusebench::ggml
