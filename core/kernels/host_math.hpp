// The element-wise functions, in f32 on the host.
#pragma once

#include <algorithm>
#include <cmath>

namespace fusebench::host_math {

using std::abs, std::log, std::max, std::min, std::sqrt;

inline float fast_exp(float v) { return std::exp(v); }
inline float divide(float a, float b) { return a / b; }
inline float roundEven(float v) { return std::nearbyint(v); }
inline float sigmoid(float v) { return 1 / (1 + std::exp(-v)); }
inline float silu(float v) { return v * sigmoid(v); }

#define FUNCTION inline
#include "core/kernels/map_ops.inc"
#undef FUNCTION

}  // namespace fusebench::host_math
