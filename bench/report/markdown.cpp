#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "bench/report/labels.hpp"
#include "bench/report/peers.hpp"
#include "bench/report/report.hpp"

namespace fusebench {
namespace {

std::string count_text(std::optional<int64_t> count) { return count ? std::to_string(*count) : ""; }

std::string interval_text(std::optional<double> low, std::optional<double> high) {
  return low && high ? fmt::format("{} to {}", format_figure(low), format_figure(high)) : "";
}

std::string label_of_target(const Overview& overview, const auto& row) {
  return std::ranges::find_if(overview.targets, [&](const Target& target) { return target.ran(row); })->label;
}

Table savings_table(const Overview& overview, const std::vector<CaseSavings>& cases) {
  Table table{{{"op"}, {"case"}, {"against"}}};
  for (const Target& target : overview.charted) {
    table.columns.insert(table.columns.end(), {{target.label + ", µs", kRight}, {"speed-up", kRight}});
  }
  for (const CaseSavings& one : cases) {
    std::vector<std::string> cells = {one.op, one.label, ""};
    std::vector<std::string> baselines;
    for (const Row* row : one.fused) {
      if (!row || !row->median_us) {
        cells.resize(cells.size() + 2);
        continue;
      }
      cells.push_back(format_figure(row->rival_us) + " → " + format_figure(row->median_us));
      cells.push_back(format_speedup(*row->rival_speedup));
      const std::string baseline = row->rival.value_or("");
      if (std::ranges::count(baselines, baseline) == 0) baselines.push_back(baseline);
    }
    cells[2] = fmt::format("{}", fmt::join(baselines, "; "));
    table.rows.push_back(std::move(cells));
  }
  return table;
}

std::string rms_error_text(const Row& row) { return row.nmse ? fmt::format("{:.1e}", std::sqrt(*row.nmse)) : ""; }

Table peer_table(const Results& results, const Overview& overview) {
  Table table{{{"op"},
               {"case"},
               {"backend"},
               {"peer"},
               {"version"},
               {"class met"},
               {"RMS error", kRight},
               {"µs", kRight},
               {"fused, µs", kRight},
               {"faster"},
               {"untimed"}}};
  for (const auto& [peer, fused, speedup] : peer_races(results, overview)) {
    const std::string winner = speedup == 1 ? "neither"
                                            : fmt::format("{}, {}", speedup > 1 ? "fused" : "peer",
                                                          format_speedup(std::max(speedup, 1 / speedup)));
    table.rows.push_back({peer->op, overview.labels.at(peer->case_name), label_of_target(overview, *peer),
                          peer->variant, peer->version.value_or(""), precision_label(*peer), rms_error_text(*peer),
                          format_figure(peer->median_us), format_figure(fused->median_us), winner,
                          peer->preparation.value_or("")});
  }
  return table;
}

Table token_table(const Results& results, const Overview& overview) {
  Table table{{{"model"},
               {"backend"},
               {"mode"},
               {"level"},
               {"launches", kRight},
               {"µs a token", kRight},
               {"saved, µs", kRight},
               {"projected tokens/s", kRight}}};
  for (const TokenRow& row : results.model_view) {
    table.rows.push_back({row.model, label_of_target(overview, row), row.mode, level_label(row),
                          count_text(row.launches), format_figure(row.median_us),
                          row.saved_us == 0 ? "none" : format_figure(row.saved_us),
                          format_figure(row.projected_tokens_per_s)});
  }
  return table;
}

Table share_table(const Results& results, const Overview& overview) {
  Table table{{{"model"},
               {"backend"},
               {"op"},
               {"calls", kRight},
               {"timed"},
               {"µs", kRight},
               {"of the time", kRight},
               {"fused, µs", kRight},
               {"of the saving", kRight}}};
  for (const TokenRow& row : results.model_view) {
    for (const OpShare& share : row.ops) {
      table.rows.push_back({row.model, label_of_target(overview, row), share.op, std::to_string(share.calls),
                            share_baseline_label(row), format_figure(share.upstream_us),
                            fmt::format("{:.0f}%", 100 * share.time_share), format_figure(share.median_us),
                            fmt::format("{:.0f}%", 100 * share.saving_share)});
    }
  }
  return table;
}

std::string token_notes(const Results& results) {
  std::set<std::string> notes;
  for (const TokenRow& row : results.model_view) {
    if (row.note) notes.insert(markdown_escaped(row.model + ". " + *row.note));
  }
  return fmt::to_string(fmt::join(notes, "\n\n"));
}

Table failure_table(const Results& results, const Overview& overview) {
  Table table{{{"case"}, {"variant"}, {"backend"}, {"status"}, {"reason"}}};
  for (const Row& row : results.rows) {
    if (!row.went_wrong()) continue;
    std::vector<std::string> cells = {row.case_name, row.variant, label_of_target(overview, row),
                                      std::string(name_of(row.status)), row.reason.value_or("")};
    if (std::ranges::count(table.rows, cells) == 0) table.rows.push_back(std::move(cells));
  }
  return table;
}

Table support_table(const Results& results, const Overview& overview) {
  Table table{{{"backend"},
               {"pass", kRight},
               {"fail", kRight},
               {"crashed", kRight},
               {"unsupported", kRight},
               {"worst passing error ÷ bound", kRight}}};
  for (const Target& target : overview.targets) {
    std::map<Status, int64_t> counts;
    std::optional<double> worst;
    for (const Row& row : results.rows) {
      if (!target.ran(row)) continue;
      ++counts[row.status];
      if (row.status == Status::pass) worst = std::max(worst, row.max_error_ratio);
    }
    table.rows.push_back({target.label, count_text(counts[Status::pass]), count_text(counts[Status::fail]),
                          count_text(counts[Status::crashed]), count_text(counts[Status::unsupported]),
                          format_figure(worst)});
  }
  return table;
}

Table row_table(const Results& results, const Overview& overview) {
  Table table{{{"op"},
               {"case"},
               {"variant"},
               {"backend"},
               {"timing"},
               {"status"},
               {"precision"},
               {"µs", kRight},
               {"95% interval", kRight},
               {"launches", kRight},
               {"GB/s", kRight},
               {"floor, µs", kRight},
               {"what ran"},
               {"note"}}};
  for (const Row& row : results.rows) {
    table.rows.push_back({row.op, overview.labels.at(row.case_name), row.variant, label_of_target(overview, row),
                          condition_label(row), std::string(name_of(row.status)), precision_label(row),
                          format_figure(row.median_us), interval_text(row.ci_low_us, row.ci_high_us),
                          count_text(row.launches), format_figure(row.gb_per_s), format_figure(row.floor_us),
                          row.kernels.value_or(""), row.reason.value_or(row.warning.value_or(""))});
  }
  return table;
}

std::string section(std::string_view title, const Table& table, std::string_view introduction = {}) {
  if (table.rows.empty()) return "";
  return fmt::format("### {}\n\n{}{}{}\n", title, introduction, introduction.empty() ? "" : "\n\n",
                     markdown_table(table));
}

}  // namespace

std::string markdown_report(const Merged& merged, const Overview& overview, bool summary_only) {
  const Results& results = merged.results;
  Table conflicts{{{"conflict"}}};
  for (const std::string& conflict : merged.conflicts) conflicts.rows.push_back({conflict});

  std::string text = "## fusebench report\n\n";
  if (results.context.interrupted) text += "**A run was interrupted, so rows are missing.**\n\n";
  text += section("Failures", failure_table(results, overview));
  text += section(
      "What each fusion saves", savings_table(overview, overview.headline),
      fmt::format("Median time of one chain, what a user would otherwise run → fused, in {} mode with a {} cache.",
                  markdown_escaped(overview.mode), markdown_escaped(overview.cache)));
  text += section("Your kernels and peers", peer_table(results, overview),
                  "The fastest of each precision class, beside the fused kernel in the same run.");
  text += section("A token's calls", token_table(results, overview), token_notes(results));
  text += section("Each op's share of a token", share_table(results, overview),
                  "Each op's calls are replayed on their own.");
  text += section("Checks", support_table(results, overview), "Rows of each status.");
  text += section("Runs", source_table(merged.sources));
  text += section("Conflicts between the files", conflicts);
  if (summary_only) return text;
  if (overview.cases.size() > overview.headline.size()) {
    text += markdown_details("Every case's speed-up", markdown_table(savings_table(overview, overview.cases))) + "\n";
  }
  return text + markdown_details("Every row", markdown_table(row_table(results, overview)));
}

}  // namespace fusebench
