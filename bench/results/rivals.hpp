#pragma once

#include <vector>

#include "bench/results/row.hpp"
#include "core/numerics.hpp"

namespace fusebench {

/// The rival's median ÷ this row's, or 1 where they differ by no more than the noise.
double speedup_over(const Row& rival, const Row& own);

/// Empty for a class that this version does not know.
std::optional<Precision> class_met(const Row& row);

/// Sets each timed `fused` row against what a user would otherwise run: llama.cpp's graph on ggml, on the same card and
/// API, where these rows have it, or else our rendering of upstream's fusions.
void set_rivals(std::vector<Row>& rows);

/// Where ggml replayed the same token on the same device, sets each op's saving against that.
void set_rivals(std::vector<TokenRow>& tokens);

/// Works out each op's share of the time and of the saving, and puts the largest saving first.
void rank_shares(std::vector<OpShare>& shares);

}  // namespace fusebench
