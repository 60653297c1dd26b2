#pragma once

#include <optional>
#include <string>

#include "bench/results/row.hpp"

namespace fusebench {

/// How a row that still passes has become less precise, if it has.
std::optional<std::string> lost_precision(const Row& before, const Row& after, bool same_inputs);

}  // namespace fusebench
