#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "bench/compare/comparison.hpp"

namespace fusebench {
namespace {

// GitHub refuses a comment of more than 65536 characters.
constexpr size_t kCommentBytes = 64000;

std::string name_of(Change change) {
  constexpr std::string_view kNames[] = {
      "now fails", "now unsupported", "missing",    "less precise", "more launches", "slower",
      "failing",   "faster",          "now passes", "new",          "inconclusive",  "same"};
  return std::string(kNames[static_cast<int>(change)]);
}

bool is_change(const ComparedRow& row) { return row.change < Change::inconclusive; }

/// The rows that `is_wanted` takes, in the files' order within each kind of change.
Table table_of(const Comparison& comparison, auto is_wanted) {
  std::vector<Row> all;
  std::map<std::string, std::set<std::string>> devices;
  std::vector<const ComparedRow*> wanted;
  for (const ComparedRow& compared : comparison.rows) {
    const Row& row = all.emplace_back(compared.rows.any());
    devices[row.backend].insert(row.device);
    if (is_wanted(compared)) wanted.push_back(&compared);
  }
  std::ranges::stable_sort(wanted, {}, [](const ComparedRow* row) {
    return std::pair(!row->is_regression, std::min(row->change, Change::inconclusive));
  });
  const std::map<std::string, std::string> labels = case_labels(all);

  Table table{{{"op"},
               {"case"},
               {"variant"},
               {"backend"},
               {"timing"},
               {"before", kRight},
               {"after", kRight},
               {"ratio", kRight},
               {"interval", kRight},
               {"verdict"}}};
  for (const ComparedRow* compared : wanted) {
    const auto& [pair, change, ratio, note, is_regression, time_was_judged] = *compared;
    const Row& row = pair.any();
    table.rows.push_back({row.op, labels.at(row.case_name), row.variant,
                          devices[row.backend].size() > 1 ? row.backend + " on " + row.device : row.backend,
                          condition_label(row.mode || !pair.before ? row : *pair.before), outcome_of(pair.before),
                          outcome_of(pair.after), ratio ? fmt::format("{:.3f}", ratio->value) : "",
                          ratio ? fmt::format("{:.3f} to {:.3f}", ratio->low, ratio->high) : "",
                          verdict_of(*compared)});
  }
  return table;
}

std::string verdict_of(const Comparison& comparison) {
  const size_t count = comparison.regressions();
  if (count == 0 && comparison.why_undecided) return "No verdict";
  return count == 0 ? "No regression" : fmt::format("{} regression{}", count, count == 1 ? "" : "s");
}

std::string summary_of(const Comparison& comparison) {
  std::map<Change, int> counts;
  for (const ComparedRow& row : comparison.rows) ++counts[row.change];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [change, count] : counts) parts.push_back(fmt::format("{} {}", count, name_of(change)));
  std::string text = parts.empty() ? "No rows." : fmt::format("Rows: {}.", fmt::join(parts, ", "));
  if (std::ranges::any_of(comparison.rows, [](const ComparedRow& row) { return row.ratio.has_value(); })) {
    text += fmt::format(" The ratio is after ÷ before; the threshold is {}%.", comparison.options.threshold_percent);
  }
  for (const std::string& remark : comparison.remarks) text += "\n" + remark;
  if (comparison.why_undecided) text += "\n" + *comparison.why_undecided;
  return text;
}

}  // namespace

std::string outcome_of(const Row* row) {
  if (!row) return "";
  const std::optional<Estimate> time = time_of(*row);
  return time ? format_figure(time->median) + " µs" : std::string(name_of(row->status));
}

std::string verdict_of(const ComparedRow& row) {
  return row.note.empty() ? name_of(row.change) : fmt::format("{} ({})", name_of(row.change), row.note);
}

std::string comparison_text(const Comparison& comparison, bool changes_only) {
  const Table steady = table_of(comparison, [&](const ComparedRow& row) { return !changes_only && !is_change(row); });
  const Table changes =
      table_of(comparison, [](const ComparedRow& row) { return is_change(row) && !row.is_regression; });
  const Table regressions = table_of(comparison, [](const ComparedRow& row) { return row.is_regression; });
  std::string text = terminal_table(source_table(comparison.sources));
  if (!steady.rows.empty()) text += "\n" + terminal_table(steady);
  if (!changes.rows.empty()) text += "\nChanges that pass the gate:\n" + terminal_table(changes);
  if (!regressions.rows.empty()) text += "\nRegressions:\n" + terminal_table(regressions);
  return fmt::format("{}\n{}\n{}.\n", text, summary_of(comparison), verdict_of(comparison));
}

std::string comparison_markdown(const Comparison& comparison, bool changes_only) {
  std::string text = fmt::format("## fusebench: {}\n\n{}\n\n", verdict_of(comparison), summary_of(comparison));
  const std::string sources = markdown_table(source_table(comparison.sources));
  const auto fitting = [&](const Table& table) {
    return markdown_table(table, kCommentBytes - std::min(kCommentBytes, text.size() + sources.size()));
  };
  const Table changes = table_of(comparison, is_change);
  if (!changes.rows.empty()) text += fitting(changes) + "\n";
  const Table steady = table_of(comparison, [&](const ComparedRow& row) { return !changes_only && !is_change(row); });
  if (!steady.rows.empty()) text += markdown_details("Rows with no clear change", fitting(steady)) + "\n";
  return text + sources;
}

}  // namespace fusebench
