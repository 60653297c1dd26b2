#pragma once

#include "bench/run/session.hpp"
#include "cases/models.hpp"

namespace fusebench {

struct ModelViewSettings {
  Params overrides;  // from --set: a context length, say
  double fallback_share = 0.28;
  std::optional<double> tokens_per_second;
};

/// False where the number of a model's calls a token is unknown.
bool has_model_view(const Model& model);

/// Replays one decoded token's calls in order, each on its own layer's buffers, at each level of fusion.
Task model_view_task(Session& session, const Model& model, const DeviceInfo& device, const ModelViewSettings& view);

}  // namespace fusebench
