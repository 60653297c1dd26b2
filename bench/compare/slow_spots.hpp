#pragma once

#include "bench/compare/ratio.hpp"
#include "bench/report/table.hpp"
#include "bench/results/results.hpp"

namespace fusebench {

/// The places in one run where `fused` is not the fastest way, among those at least as accurate.
class SlowSpots {
 public:
  struct Spot {
    const Row* fused;
    const Row* faster;  // the fastest such variant
    Ratio ratio;        // fused ÷ faster
  };

  /// `results` must outlive it. A spot's whole interval lies past the threshold.
  SlowSpots(const Results& results, double threshold_percent);

  /// The worst first.
  const std::vector<Spot>& spots() const { return spots_; }
  /// The fused rows that had a GPU's time, and another variant to be set against.
  int64_t judged() const { return judged_; }
  Table table() const;

 private:
  std::vector<Spot> spots_;
  int64_t judged_ = 0;
};

}  // namespace fusebench
