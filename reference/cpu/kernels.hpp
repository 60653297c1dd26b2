// What the cpu backend's kernels share. A CPU has one sensible way to do each op, so `simple` and `fused` are the same.
#pragma once

#include "core/kernels/host_math.hpp"
#include "core/registry.hpp"
#include "reference/cpu/backend.hpp"

namespace fusebench::cpu {

using host_math::sigmoid, host_math::silu;

}  // namespace fusebench::cpu
