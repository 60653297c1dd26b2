// What every kernel of the router shares.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/params.hpp"

namespace fusebench {

enum class Gating { softmax, sigmoid, sqrt_softplus };

inline const std::vector<std::string> kGatings = {"softmax", "sigmoid", "sqrt_softplus"};

inline Gating gating_of(const Params& scalars) {
  return static_cast<Gating>(std::ranges::find(kGatings, scalars.text("gating")) - kGatings.begin());
}

/// The least that normalising divides by: f16's smallest normal number.
constexpr float kLeastWeightSum = 0x1p-14F;

}  // namespace fusebench
