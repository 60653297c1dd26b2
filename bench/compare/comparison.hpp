#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bench/compare/pairing.hpp"
#include "bench/compare/ratio.hpp"
#include "bench/report/labels.hpp"

namespace fusebench {

struct CompareOptions {
  double threshold_percent = 5;
  bool allow_different_devices = false;
  bool allow_missing = false;
  bool is_one_run = false;  // of two sides, which are comparable whatever their rows
};

/// From the most pressing to the least.
enum class Change {
  broken,
  lost,
  missing,
  less_precise,
  more_launches,
  slower,
  failing,
  faster,
  fixed,
  added,
  inconclusive,
  same
};

struct ComparedRow {
  RowPair rows;
  Change change = Change::same;
  std::optional<Ratio> ratio = {};
  std::string note = {};
  bool is_regression = false;
  bool time_was_judged = false;
};

/// It points into the results that it was made from, and into its own `tokens`.
struct Comparison {
  CompareOptions options;
  std::vector<Source> sources;
  std::vector<ComparedRow> rows;
  std::vector<std::string> remarks;                           // about the runs as a whole
  std::optional<std::string> why_undecided = {};              // the runs have GPU times, and those could not be judged
  std::shared_ptr<const std::array<Results, 2>> tokens = {};  // each run's per-token view, as rows

  size_t regressions() const;
};

/// Throws UsageError for runs that cannot be compared.
Comparison compare_results(const Results& base, const Results& next, const CompareOptions& options);

/// A row's time, or else its status.
std::string outcome_of(const Row* row);
/// The change, and the note.
std::string verdict_of(const ComparedRow& row);

/// For a terminal: every row unless `changes_only`, with the regressions and the verdict last.
std::string comparison_text(const Comparison& comparison, bool changes_only);
/// For a pull request: the verdict and the changes first, and short enough for one comment.
std::string comparison_markdown(const Comparison& comparison, bool changes_only);

}  // namespace fusebench
