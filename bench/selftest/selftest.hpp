#pragma once

#include <string>
#include <vector>

#include "bench/cli/request.hpp"

namespace fusebench {

/// Runs each broken twin over the `smoke` and `edge` cases until one catches it, and prints which did.
/// With no `backends`: the CPU, and CUDA and Vulkan where they are there.
ExitCode run_selftest(const std::vector<std::string>& backends, const std::vector<std::string>& devices);

}  // namespace fusebench
