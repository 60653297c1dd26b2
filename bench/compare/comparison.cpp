#include "bench/compare/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "bench/compare/accuracy.hpp"
#include "bench/compare/drift.hpp"
#include "bench/results/devices.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr size_t kFewestSamples = 3;
/// Samples that leave the ratio open by more than this factor judge nothing.
constexpr double kWidestInterval = 4;
constexpr double kMostUngatedSlowdown = 2;

bool has_too_few_samples(const Row& row) { return !row.samples_us.empty() && row.samples_us.size() < kFewestSamples; }

bool has_passes(const Results& results, bool timed) {
  return std::ranges::any_of(
      results.rows, [&](const Row& row) { return row.status == Status::pass && row.mode.has_value() == timed; });
}

void require_comparable(const Results& base, const Results& next, const std::vector<RowPair>& pairs,
                        const CompareOptions& options) {
  if (!options.allow_different_devices) require_same_devices(base, next);
  const auto is_check = [](const Results& results) { return has_passes(results, false) && !has_passes(results, true); };
  const auto is_run = [](const Results& results) { return has_passes(results, true) && !has_passes(results, false); };
  if ((is_check(base) && is_run(next)) || (is_run(base) && is_check(next))) {
    throw UsageError(
        "one file is from `check` and the other from `run`, so they have no rows in common; give two of a kind");
  }
  const auto is_common = [](const RowPair& pair) { return pair.before && pair.after; };
  if (!options.allow_missing && std::ranges::none_of(pairs, is_common)) {
    throw UsageError("the runs have no rows in common; run both with the same selection, or pass --allow-missing");
  }
}

/// For a pair of which at least one side is absent or did not pass.
ComparedRow judge_status(const RowPair& pair, const CompareOptions& options) {
  const bool passed = pair.before && pair.before->status == Status::pass;
  if (!pair.after) return {pair, Change::missing, {}, "", passed && !options.allow_missing};
  const std::string reason = pair.after->reason.value_or("");
  switch (pair.after->status) {
    case Status::pass: return {pair, pair.before ? Change::fixed : Change::added};
    case Status::unsupported: return {pair, passed ? Change::lost : Change::same, {}, passed ? reason : "", passed};
    default: break;
  }
  // A tensor file's answers and a model's token have a row only when they fail.
  const bool was_right =
      passed || (!pair.before && (pair.after->variant == "expected" || split(pair.after->variant, ':')[0] == kTokenOp));
  return {pair, was_right ? Change::broken : Change::failing, {}, reason, was_right};
}

/// A change must outlast the drift. Sameness need not, or no eager row could ever be the same.
Change change_of(const Ratio& ratio, const Ratio& without_drift, double threshold_percent) {
  const double limit = 1 + threshold_percent / 100;
  if (ratio.low > limit) return Change::slower;
  if (ratio.high < 1 / limit) return Change::faster;
  return without_drift.low >= 1 / limit && without_drift.high <= limit ? Change::same : Change::inconclusive;
}

/// Empty if this pair's times may fail the gate.
std::string why_ungated(const Row& before, const Row& after, const Results& base, const Results& next) {
  if (!is_gpu(base.context, before.backend, before.device) || !is_gpu(next.context, after.backend, after.device)) {
    return "not a GPU";
  }
  if (before.device != after.device) return "another device";
  // Over a graph of repeats ggml's two clocks agree, and a baseline may have only the host's.
  if (before.timing_method != after.timing_method && after.backend != "ggml") return "another clock";
  return after.warning.value_or(before.warning.value_or(""));
}

ComparedRow judge_time(const RowPair& pair, double drift, double threshold_percent, const std::string& ungated) {
  const Row& before = *pair.before;
  const Row& after = *pair.after;
  if (!before.mode)
    return {pair, Change::same, {}, before.precision == after.precision ? "" : "now judged at " + after.precision};
  const std::optional<Estimate> time_before = time_of(before);
  const std::optional<Estimate> time_after = time_of(after);
  if (!time_before || !time_after) return {pair, Change::inconclusive, {}, "no time to compare"};
  const Ratio ratio = ratio_of(*time_before, *time_after, drift);
  if (has_too_few_samples(before) || has_too_few_samples(after)) {
    return {pair, Change::inconclusive, ratio, "too few samples; raise --benchmark_repetitions"};
  }
  const Change change = change_of(ratio, ratio_of(*time_before, *time_after, 0), threshold_percent);
  if (!ungated.empty()) return {pair, change, ratio, "not gated: " + ungated};
  const Ratio sampled = ratio_of(*time_before, *time_after, 0);
  return {pair,
          change,
          ratio,
          before.pdl == after.pdl ? "" : "PDL differs; set --pdl on or off",
          change == Change::slower,
          sampled.high < kWidestInterval * sampled.low};
}

ComparedRow judge_passes(const RowPair& pair, const Drift& drift, const Results& base, const Results& next,
                         const CompareOptions& options) {
  ComparedRow compared =
      judge_time(pair, drift.of(pair), options.threshold_percent, why_ungated(*pair.before, *pair.after, base, next));
  const auto loss = lost_precision(*pair.before, *pair.after, base.context.seed == next.context.seed);
  if (!loss) return compared;
  compared.note = compared.is_regression ? *loss + "; and it is slower" : *loss;
  compared.change = Change::less_precise;
  compared.is_regression = true;
  return compared;
}

/// `timed` are one GPU's rows.
std::optional<std::string> why_undecided(std::vector<const ComparedRow*> timed, const Drift& drift) {
  // A host may well be several times as fast as another; that says nothing against the device's own timestamps.
  const auto is_eager = [](const ComparedRow* row) { return row->rows.after->mode != "graph"; };
  if (!std::ranges::all_of(timed, is_eager)) std::erase_if(timed, is_eager);
  if (std::ranges::none_of(timed, &ComparedRow::time_was_judged)) {
    const std::string& note = timed.front()->note;
    return fmt::format("no time could be judged: {}", note.empty() ? "the samples scatter too widely" : note);
  }
  for (const ComparedRow* row : timed) {
    if (const std::optional<double> factor = drift.upheaval(row->rows)) {
      return fmt::format(
          "the floors themselves take {:.2g} times as long as they did; time both builds on one idle card", *factor);
    }
    if (!row->time_was_judged && row->ratio && row->ratio->low > kMostUngatedSlowdown)
      return fmt::format("a row takes {:.2g} times as long, but cannot be judged: {}", row->ratio->value, row->note);
  }
  return std::nullopt;
}

/// A gate that could not have fired must not pass for one that found nothing.
std::optional<std::string> why_undecided(const Comparison& comparison, const Drift& drift, const Results& base,
                                         const Results& next) {
  std::map<std::pair<std::string, std::string>, std::vector<const ComparedRow*>> by_gpu;
  for (const ComparedRow& row : comparison.rows) {
    const auto& [before, after] = row.rows;
    if (before && after && before->status == Status::pass && after->status == Status::pass && after->mode &&
        before->device == after->device && is_gpu(base.context, before->backend, before->device) &&
        is_gpu(next.context, after->backend, after->device))
      by_gpu[{after->backend, after->device}].push_back(&row);
  }
  for (const auto& [gpu, timed] : by_gpu) {
    if (const auto why = why_undecided(timed, drift)) return printable(fmt::format("On {}, {}.", gpu.first, *why));
  }
  return std::nullopt;
}

std::vector<std::string> remarks_on(const Comparison& comparison, const Results& base, const Results& next) {
  std::vector<std::string> remarks;
  if (base.context.interrupted) remarks.emplace_back("BASE was interrupted, so it may lack rows.");
  if (next.context.interrupted) remarks.emplace_back("NEW was interrupted, so it may lack rows.");
  if (base.context.seed != next.context.seed) remarks.emplace_back("The seeds differ, so the inputs did.");
  const double limit = 1 + comparison.options.threshold_percent / 100;
  const auto doubtful = std::ranges::count_if(comparison.rows, [&](const ComparedRow& row) {
    return row.change == Change::inconclusive && row.ratio && row.ratio->value > limit;
  });
  if (doubtful > 0) {
    remarks.push_back(fmt::format("Over the threshold, but within the noise: {} of the inconclusive rows.", doubtful));
  }
  return remarks;
}

}  // namespace

size_t Comparison::regressions() const { return std::ranges::count_if(rows, &ComparedRow::is_regression); }

Comparison compare_results(const Results& base, const Results& next, const CompareOptions& options) {
  if (!std::isfinite(options.threshold_percent) || options.threshold_percent < 0) {
    throw UsageError("--threshold is a percentage of 0 or more");
  }
  const std::vector<RowPair> pairs = pair_rows(base, next);
  if (!options.is_one_run) require_comparable(base, next, pairs, options);

  const Drift drift(pairs);
  Comparison comparison{options, {{"before", base.context}, {"after", next.context}}, {}, {}};
  for (const RowPair& pair : pairs) {
    const auto passed = [](const Row* row) { return row && row->status == Status::pass; };
    comparison.rows.push_back(passed(pair.before) && passed(pair.after) ? judge_passes(pair, drift, base, next, options)
                                                                        : judge_status(pair, options));
  }
  comparison.tokens = std::make_shared<const std::array<Results, 2>>(token_rows(base, next));
  for (const RowPair& pair : pair_rows(comparison.tokens->front(), comparison.tokens->back())) {
    if (pair.before && pair.after) {
      comparison.rows.push_back(judge_passes(pair, drift, base, next, options));
    } else {
      comparison.rows.push_back({pair, pair.after ? Change::added : Change::missing});
    }
  }
  comparison.remarks = remarks_on(comparison, base, next);
  comparison.why_undecided = why_undecided(comparison, drift, base, next);
  return comparison;
}

}  // namespace fusebench
