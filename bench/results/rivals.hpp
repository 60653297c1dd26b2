#pragma once

#include <vector>

#include "bench/results/row.hpp"

namespace fusebench {

/// Sets each timed `fused` row against what a user would otherwise run: llama.cpp's graph on ggml, on the same card and
/// API, where these rows have it, or else our rendering of upstream's fusions.
void set_rivals(std::vector<Row>& rows);

}  // namespace fusebench
