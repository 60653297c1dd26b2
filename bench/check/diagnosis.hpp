#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/check/element_test.hpp"

namespace fusebench {

/// What an output's wrong elements have in common: where they lie, and what they hold. Each finding follows "; ".
std::string diagnose(const ElementTest& test);

/// What all the wrong elements are off by, if they share a factor.
std::optional<double> common_factor(const ElementTest& test);

/// Such as "the last 3 of 67 tokens". Empty if the places that are marked show no pattern.
std::string describe_places(const std::vector<bool>& marked, const std::string& axis);

}  // namespace fusebench
