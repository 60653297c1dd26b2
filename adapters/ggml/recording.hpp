#pragma once

#include "adapters/ggml/program_graphs.hpp"
#include "cuda/activity.hpp"

namespace fusebench::ggml {

/// `graph_times`, if there is one, has the device's own times of the CUDA graphs that ggml launches.
std::unique_ptr<Recording> record_graphs(const Backends& backends, const Program& program, Buffer& memory,
                                         cuda::ActivityTrace* graph_times);

}  // namespace fusebench::ggml
