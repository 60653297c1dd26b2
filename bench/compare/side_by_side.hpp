// One run's rows on ggml, set against those of another side: the base build, or the same with its fusion off.
#pragma once

#include "bench/compare/comparison.hpp"

namespace fusebench {

/// Empty for the build that the run is about, and for any other backend.
std::string side_of(const Row& row, const Results& results);

class SideBySide {
 public:
  /// Only a gate has verdicts. `complaints` are further failures to show.
  SideBySide(const Results& results, const std::string& side, bool is_gate, double threshold_percent,
             std::vector<std::string> complaints);
  SideBySide(const SideBySide&) = delete;
  SideBySide& operator=(const SideBySide&) = delete;

  size_t failures() const { return comparison_.regressions() + complaints_.size(); }
  bool is_undecided() const { return comparison_.why_undecided.has_value(); }

  std::string text() const;
  /// Short enough for one comment on GitHub.
  std::string markdown() const;

 private:
  std::string title() const;
  std::vector<std::string> remarks() const;
  /// Near misses that pass as they did before are many, and say little.
  Table table(bool of_quiet_near_misses) const;
  Table kernel_table() const;

  bool is_gate_;
  std::array<std::string, 2> names_;
  Results before_, after_;
  Comparison comparison_;
  std::vector<std::string> complaints_;
};

}  // namespace fusebench
