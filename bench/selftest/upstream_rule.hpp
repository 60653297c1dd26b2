// What ggml's test-backend-ops would make of an implementation: one NMSE for each tensor, on its own input ranges.
#pragma once

#include "bench/check/device_link.hpp"
#include "cases/chain.hpp"

namespace fusebench {

bool upstream_rule_catches(const Op& op, const Variant& variant, DeviceLink& link);

}  // namespace fusebench
