#pragma once

#include <string>

#include "bench/results/results.hpp"

namespace fusebench {

/// A suite for each device, and a test for each row: `fail` is a failure, `crashed` an error, `unsupported` skipped.
std::string to_junit(const Results& results);

}  // namespace fusebench
