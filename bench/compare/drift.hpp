#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/compare/pairing.hpp"

namespace fusebench {

/// How much times move between two runs with no change to the code.
///
/// A run's samples share one process, one placement in memory and one state of the host, so they agree with each other
/// better than with another run's. The floors show the rest: they are timed beside each case, and no kernel under test
/// is part of them. Other rows would not do, since a real change to many kernels would pass for drift.
class Drift {
 public:
  explicit Drift(const std::vector<RowPair>& pairs);

  /// For a pair with both sides, as the logarithm of a ratio.
  double of(const RowPair& pair) const;
  /// By what factor the floors beside this pair moved as a rule, if by so much that the runs are not alike.
  std::optional<double> upheaval(const RowPair& pair) const;

 private:
  /// As logarithms of after ÷ before.
  struct Usual {
    double size = 0;      // in either direction, at a high quantile
    double slowdown = 0;  // signed, at the same one
    double median = 0;
  };

  Usual usual_for(const Row& row) const;

  std::map<std::vector<std::string>, Usual> usual_;  // by backend, device, mode and cache state
};

}  // namespace fusebench
