#pragma once

#include <vector>

namespace fusebench {

struct Estimate {
  double median = 0;
  double low = 0;
  double high = 0;
};

/// The median, and the narrowest pair of order statistics that holds the true one with 95% confidence, whatever the
/// distribution. Below six samples no pair does, and the interval is their whole range.
Estimate estimate_median(std::vector<double> samples);

/// `before`, unless the difference lies inside the noise: then `after`'s own median, so that nothing is saved.
/// Samples by the host's clock drift together, so they need a wider margin than their intervals show.
double beyond_noise(const Estimate& before, const Estimate& after, bool is_eager);

}  // namespace fusebench
