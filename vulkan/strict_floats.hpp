#pragma once

#include <span>

#include "vulkan/backend.hpp"

namespace fusebench::vulkan {

/// Adds the execution mode SignedZeroInfNanPreserve for floats of these widths. Without it a driver may assume that
/// all are finite, and masks are −∞. A shader that named the mode in its source would not load where it is missing.
Spirv with_strict_floats(Spirv code, std::span<const uint32_t> widths);

}  // namespace fusebench::vulkan
