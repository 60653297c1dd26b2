// Steps marked `on_host`, run the way a scheduler runs a node that its GPU backend refuses: wait for the device, copy
// the inputs to pinned memory, compute on all cores, and copy the results back.
#pragma once

#include "core/backend.hpp"

namespace fusebench {

void require_fallback_support(Backend& backend, const std::vector<Step>& steps);
std::unique_ptr<Recording> record_with_fallback(Backend& backend, const Program& program, Memory& memory);

}  // namespace fusebench
