#pragma once

#include <optional>

#include "bench/results/row.hpp"
#include "bench/results/statistics.hpp"

namespace fusebench {

/// After ÷ before: above 1 is slower.
struct Ratio {
  double value = 1;
  double low = 1;
  double high = 1;
};

/// A passing row's time from its samples, or as stated where they were left out. Empty unless it is above zero.
std::optional<Estimate> time_of(const Row& row);

/// The two medians' intervals are independent, so their logarithmic widths add in quadrature, as does `drift`: how far
/// (as a logarithm) the ratio may be from the truth for reasons that no sample within a run shows.
Ratio ratio_of(const Estimate& before, const Estimate& after, double drift);

}  // namespace fusebench
