#include "bench/compare/side_by_side.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "bench/results/devices.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

/// Two such sections must fit one comment on GitHub, which takes 65536 characters.
constexpr size_t kTableBytes = 18000, kDetailBytes = 6000;

/// As a run of that side alone would have been.
Results side_alone(const Results& results, const std::string& side) {
  Results alone{.context = results.context, .rows = {}, .model_view = {}, .benchmarks = {}};
  std::erase_if(alone.context.devices,
                [&](const DeviceInfo& one) { return one.backend != "ggml" || one.side != side; });
  for (DeviceInfo& device : alone.context.devices) {
    const std::string plain = device.name.substr(0, device.name.size() - name_on_side("", side).size());
    const auto take = [&](const auto& all, auto& own) {
      for (const auto& row : all) {
        if (row.backend == "ggml" && row.device == device.name) own.emplace_back(row).device = plain;
      }
    };
    take(results.rows, alone.rows), take(results.model_view, alone.model_view);
    device.name = plain;
  }
  return alone;
}

bool is_wrong(const Row* row) { return row && row->went_wrong(); }
bool ran(const Row* row) { return row && row->status != Status::unsupported; }

/// Beyond `compare`: any wrong answer fails, and so does a fusion that has stopped firing, on any device.
void judge_further(ComparedRow& compared) {
  const auto& [before, after] = compared.rows;
  if (is_wrong(after) && is_wrong(before)) compared.note = "in the base too: " + compared.note;
  compared.is_regression |= is_wrong(after);
  if (compared.is_regression || !before || !after || !before->launches || !after->launches || after->is_near_miss())
    return;
  const bool is_worth_it = compared.change == Change::faster && compared.time_was_judged;
  if (before->status == Status::pass && *after->launches > *before->launches && !is_worth_it)
    compared.change = Change::more_launches, compared.is_regression = true, compared.note = "";
}

std::string launches_of(const Row* row) { return ran(row) && row->launches ? std::to_string(*row->launches) : "?"; }
std::string fusion_of(const Row* row) {
  return !ran(row) || !row->fusion_fired ? "?" : row->fusion_fired == true ? "yes" : "no";
}

std::string change_in(const RowPair& pair, std::string (*of)(const Row*)) {
  return of(pair.before) == of(pair.after) ? of(pair.after) : of(pair.before) + " → " + of(pair.after);
}

std::string speedup_of(const ComparedRow& compared) {
  if (!compared.ratio) return "";
  return format_speedup(compared.ratio->low > 1 || compared.ratio->high < 1 ? 1 / compared.ratio->value : 1);
}

}  // namespace

std::string side_of(const Row& row, const Results& results) {
  const auto device = std::ranges::find(results.context.devices, row.device, &DeviceInfo::name);
  return device == results.context.devices.end() ? "" : device->side;
}

SideBySide::SideBySide(const Results& results, const std::string& side, bool is_gate, double threshold_percent,
                       std::vector<std::string> complaints)
    : is_gate_(is_gate),
      names_{side, is_gate ? "pull request" : "fusion on"},
      before_(side_alone(results, side)),
      after_(side_alone(results, "")),
      comparison_(compare_results(before_, after_, {.threshold_percent = threshold_percent, .is_one_run = true})),
      complaints_(std::move(complaints)) {
  std::erase_if(comparison_.rows, [](const ComparedRow& row) { return !ran(row.rows.before) && !ran(row.rows.after); });
  for (ComparedRow& row : comparison_.rows) is_gate ? judge_further(row) : void(row.is_regression = false);
  std::ranges::stable_sort(comparison_.rows, std::greater(), &ComparedRow::is_regression);
  comparison_.sources[0].name = names_[0], comparison_.sources[1].name = names_[1];
}

std::string SideBySide::title() const {
  if (!is_gate_) return "fusion off and on";
  if (failures() > 0) return fmt::format("{} failure{}", failures(), failures() == 1 ? "" : "s");
  return is_undecided() || comparison_.rows.empty() ? "no verdict" : "no regression";
}

std::vector<std::string> SideBySide::remarks() const {
  std::vector<std::string> lines = complaints_;
  if (is_gate_) lines.insert(lines.end(), comparison_.remarks.begin(), comparison_.remarks.end());
  if (is_gate_ && comparison_.why_undecided) lines.push_back(*comparison_.why_undecided);
  const bool has_times = std::ranges::any_of(after_.rows, [](const Row& row) { return row.median_us.has_value(); });
  for (const DeviceInfo& device : after_.context.devices) {
    if (has_times && device.kind != DeviceKind::gpu)
      lines.push_back(device.name + " is no GPU: its times say nothing about one, and do not gate.");
  }
  return lines;
}

Table SideBySide::table(bool of_quiet_near_misses) const {
  Table table{{{"op"},
               {"case"},
               {"variant"},
               {"timing"},
               {"fused"},
               {"launches", kRight},
               {names_[0], kRight},
               {names_[1], kRight},
               {"speed-up", kRight}}};
  if (is_gate_) table.columns.push_back({"verdict"});
  const std::map<std::string, std::string> labels = case_labels(after_.rows);
  for (const ComparedRow& compared : comparison_.rows) {
    const RowPair& pair = compared.rows;
    const Row& row = pair.any();
    const bool is_quiet = row.is_near_miss() && compared.change == Change::same && !is_wrong(pair.after);
    if (is_quiet != of_quiet_near_misses) continue;
    const std::string device = after_.context.devices.size() > 1 ? " on " + split(row.device, ':')[0] : "";
    table.rows.push_back({row.op, labels.contains(row.case_name) ? labels.at(row.case_name) : row.model,
                          row.variant + device, condition_label(row), change_in(pair, fusion_of),
                          change_in(pair, launches_of), outcome_of(pair.before), outcome_of(pair.after),
                          speedup_of(compared)});
    if (is_gate_) table.rows.back().push_back(verdict_of(compared));
  }
  return table;
}

Table SideBySide::kernel_table() const {
  std::set<std::vector<std::string>> lines;
  for (const ComparedRow& compared : comparison_.rows) {
    const auto kernels = [](const Row* row) { return row ? row->kernels.value_or("") : ""; };
    const auto& [before, after] = compared.rows;
    if (after && after->kernels && !after->is_near_miss())
      lines.insert({after->op, after->variant, kernels(before), kernels(after)});
  }
  return {{{"op"}, {"variant"}, {names_[0]}, {names_[1]}}, {lines.begin(), lines.end()}};
}

std::string SideBySide::text() const {
  std::string text = terminal_table(table(false));
  if (const size_t quiet = table(true).rows.size()) text += fmt::format("{} near misses pass on both sides.\n", quiet);
  for (const std::string& line : remarks()) text += printable(line) + "\n";
  return is_gate_ ? fmt::format("{}Against the base: {}.\n", text, title()) : text;
}

std::string SideBySide::markdown() const {
  std::string text = fmt::format("## fusebench: {}\n\n", title());
  for (const std::string& line : remarks()) {
    if (text.size() < kDetailBytes) text += markdown_escaped(line) + "\n\n";
  }
  if (const Table rows = table(false); !rows.rows.empty()) text += markdown_table(rows, kTableBytes) + "\n";
  for (const auto& [summary, details] :
       {std::pair{"Kernels", kernel_table()}, {"Near misses that pass on both sides", table(true)}}) {
    if (!details.rows.empty()) text += markdown_details(summary, markdown_table(details, kDetailBytes / 2)) + "\n";
  }
  return text + markdown_table(source_table(comparison_.sources));
}

}  // namespace fusebench
