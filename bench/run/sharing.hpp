#pragma once

#include "bench/run/job.hpp"

namespace fusebench {

/// For each job and then each device, the number of the worker that runs it. Small checks mostly wait for a compiler
/// or a driver, so they are shared out: many by job, and a few by device. Timed jobs never are.
std::vector<std::vector<int>> share_among_workers(const std::vector<Job>& jobs, const RunSettings& settings);

}  // namespace fusebench
