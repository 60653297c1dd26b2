#pragma once

#include "core/json.hpp"

namespace fusebench::ggml {

/// In the process that has loaded a ggml: loads its llama.cpp too, and returns a model's tensors for each batch, every
/// one after its sources. Throws UsageError with llama.cpp's reason.
Json capture_graphs(const Json& request);

}  // namespace fusebench::ggml
