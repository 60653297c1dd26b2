#pragma once

#include <optional>
#include <string>

#include "bench/check/element_test.hpp"

namespace fusebench {

struct Verdict {
  std::optional<std::string> failure;    // the first that was found
  double max_error_ratio = 0;            // 1 is the bound; infinite for a stray NaN or a wrong bit of an exact output
  double nmse = 0;                       // of the worst output
  double untested_share = 0;             // of the worst output: elements whose bound is too wide to test anything
  Numerics met = {};                     // the tightest bound that held
  std::optional<int64_t> launches = {};  // of the run that was judged
  std::optional<std::string> graph_obstacle = {};

  /// For a failure that leaves no outputs to measure.
  static Verdict rejected(std::string reason) { return {std::move(reason), HUGE_VAL, HUGE_VAL}; }

  void merge(const Verdict& other);
  /// Puts these words before the failure, if there is one.
  Verdict& prefix(std::string_view words);
};

/// Holds every element of an output to its own bound.
Verdict judge(const std::string& name, const ElementTest& test);

}  // namespace fusebench
