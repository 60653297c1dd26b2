#include "bench/cli/terminal.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "bench/report/labels.hpp"
#include "bench/report/table.hpp"
#include "core/output.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

using Depth = RunSettings::Depth;

constexpr const char* kTimeColumns = "  {:<7} {:<10} {:>9} {:>9} {:<13} {:>8} {:>8} {:>9} {:>10} {:>6} {:>6}  {}";
constexpr size_t kProgressWidth = 70;

void print_line(const std::string& text) { print(printable(text.substr(0, text.find_last_not_of(' ') + 1)) + "\n"); }

void show_on_terminal(const std::string& text) {
  if (isatty(STDERR_FILENO)) std::fputs(("\r\033[K" + text).c_str(), stderr);
}

/// What a reader must know about a pass, beyond that it is one: each part follows ", ".
std::string caveats_of(const Row& row) {
  std::string text;
  const std::string met = row.precision_class();
  if (row.precision != "f32") text += ", " + met + " precision";
  if (met != row.precision) text += " where " + row.precision + " is allowed";
  if (row.known_loss) text += ", with the known loss of log(1 + exp) in " + *row.known_loss;
  if (row.untested_share > 0)
    text += fmt::format(", bound too wide to test {:.3g}% of an output", 100 * *row.untested_share);
  return text;
}

/// Three digits or more, never in scientific notation.
std::string figure(std::optional<double> value) {
  if (!value) return "";
  const double size = std::abs(*value);
  return fmt::format("{:.{}f}", *value, size >= 100 ? 0 : size >= 10 ? 1 : 2);
}

std::string count(std::optional<int64_t> value) { return value ? std::to_string(*value) : "?"; }

/// `group` holds the timed variants of one mode and cache state.
std::string time_line(const std::string& where, const std::vector<const Row*>& group, bool is_gpu) {
  const auto named = [&](const std::string& variant) {
    const auto found = std::ranges::find(group, variant, &Row::variant);
    return found == group.end() ? nullptr : *found;
  };
  const auto fused = std::ranges::find_if(group, [](const Row* row) { return row->has_role(Role::fused); });
  const Row* lead = fused != group.end() ? *fused : group.front();
  const Row* baseline = named(lead->baseline.value_or(""));
  std::vector<std::string> remarks;
  if (fused == group.end()) remarks.push_back("(first column: " + lead->variant + ")");
  const bool is_shared = std::ranges::count(group, lead->warning, &Row::warning) == std::ssize(group);
  for (const Row* row : group) {
    std::string remark = row != lead && row != baseline ? " " + figure(row->median_us) : "";
    if (const std::string caveats = caveats_of(*row); !caveats.empty()) remark += " (" + caveats.substr(2) + ")";
    if (!remark.empty()) remarks.push_back(row->variant + remark);
    if (row->warning && is_gpu && !is_shared) remarks.push_back(row->variant + " is " + *row->warning);
  }
  if (lead->warning && is_gpu && is_shared) remarks.push_back("all " + *lead->warning);
  return fmt::format(
      fmt::runtime(kTimeColumns), where, *lead->mode + " " + *lead->cache, figure(lead->median_us),
      baseline ? figure(baseline->median_us) : "", lead->baseline.value_or(""),
      baseline ? count(baseline->launches) + " → " + count(lead->launches) : count(lead->launches),
      lead->saved_us == 0 ? "none"
      : lead->speedup     ? figure(lead->speedup) + "×"
                          : "",
      lead->saved_us == 0 ? "" : figure(lead->saved_us), figure(lead->launch_saved_us), figure(lead->gb_per_s),
      lead->floor_us ? fmt::format("{:.0f}%", 100 * *lead->floor_us / *lead->median_us) : "", fmt::join(remarks, ", "));
}

std::string passed(const Row& row, Depth depth) {
  if (depth == Depth::list) return row.variant + caveats_of(row);
  return fmt::format("{} ({:.2g}{})", row.variant, row.max_error_ratio.value_or(0), caveats_of(row));
}

constexpr double kSecondsBeforeEstimate = 10, kSecondsBetweenEstimates = 30;

void show_shares(const TokenRow& token, const std::string& where) {
  const auto percent = [](double share) { return fmt::format("{}%", std::lround(100 * share)); };
  Table table{{{"op"},
               {"calls", kRight},
               {"launches", kRight},
               {"µs " + share_baseline_label(token), kRight},
               {"of the time", kRight},
               {"µs fused", kRight},
               {"µs saved", kRight},
               {"of the saving", kRight}}};
  for (const OpShare& share : token.ops) {
    table.rows.push_back({share.op, count(share.calls), count(share.upstream_launches) + " → " + count(share.launches),
                          figure(share.upstream_us), percent(share.time_share), figure(share.median_us),
                          share.saved_us == 0 ? "none" : figure(share.saved_us), percent(share.saving_share)});
  }
  print_line(fmt::format("\nEach op's calls in a token of {} on {}, replayed on their own:", token.model, where));
  print(terminal_table(table));
}

/// What ggml made of a variant's graph.
std::string fusion_line(const Row& row) {
  const std::string launches =
      row.launches ? fmt::format(" in {} launch{}", *row.launches, row.launches == 1 ? "" : "es") : "";
  return fmt::format("          {}: {}, {} node{}{}{}", row.variant,
                     row.fusion_fired == true ? "fusion fired" : "no fusion", count(row.nodes),
                     row.nodes == 1 ? "" : "s", launches, row.kernels ? ": " + *row.kernels : "");
}

/// Whether one of our planners had a choice for the fused kernel.
bool has_chosen_path(const Row& row) {
  return row.has_role(Role::fused) && !row.nodes && row.kernels && row.kernels != row.op && row.kernels != "generated";
}

std::string path_line(const Row& row) {
  return fmt::format("          {} ran {}", row.variant, row.kernels.value_or(""));
}

}  // namespace

std::string describe(const DeviceInfo& device) {
  return fmt::format("{:<7} {}: {} ({}; {}{})", device.backend, device.index, device.name, device.driver,
                     format_bytes(device.memory_bytes), device.kind == DeviceKind::software ? "; software" : "");
}

Terminal::Terminal(Depth depth, std::vector<DeviceInfo> devices, size_t cases)
    : depth_(depth), devices_(std::move(devices)), cases_(cases) {}

void Terminal::show_devices() const {
  for (const DeviceInfo& device : devices_) print_line(describe(device));
  if (depth_ == Depth::check)
    print_line("In brackets: the worst element's error, where 1 is its bound. The class is f32 unless stated.");
  if (depth_ != Depth::time) return;
  for (const DeviceInfo& device : devices_) {
    if (device.kind != DeviceKind::gpu && device.side.empty())
      print_line(fmt::format(
          "The {} times below come from this machine's CPU: they are not a GPU's, and say nothing about one.",
          device.backend));
  }
}

void Terminal::clear_progress() const { show_on_terminal(""); }

void Terminal::show_progress(size_t done, size_t total, const std::string& what) {
  // Cases differ widely, so the first few say little.
  if (const double seconds = stopwatch_.seconds(); seconds > kSecondsBeforeEstimate && done > 0) {
    const auto left = std::llround(seconds * static_cast<double>(total - done) / static_cast<double>(done));
    time_left_ = fmt::format("about {}:{:02} left", left / 60, left % 60);
  }
  const std::string words = time_left_ + (time_left_.empty() ? "" : "; ") + printable(what);
  show_on_terminal(fmt::format("{:3}% {:.{}}", 100 * done / total, words, kProgressWidth));
}

std::string Terminal::label(const std::string& backend, const std::string& device, std::optional<int64_t> index) const {
  const auto named = std::ranges::find(devices_, device, &DeviceInfo::name);
  if (named != devices_.end() && !named->side.empty()) return split(named->side, ' ').back();
  const auto is_sibling = [&](const DeviceInfo& one) { return one.backend == backend && one.side.empty(); };
  if (std::ranges::count_if(devices_, is_sibling) == 1) return backend;
  if (index) return fmt::format("{}:{}", backend, *index);
  const auto is_it = [&](const DeviceInfo& one) { return one.backend == backend && one.name == device; };
  // Two cards of one model have one name, and a token's lines carry no more than that.
  if (std::ranges::count_if(devices_, is_it) != 1) return backend + " " + device;
  return fmt::format("{}:{}", backend, std::ranges::find_if(devices_, is_it)->index);
}

const DeviceInfo& Terminal::device_of(const Row& row) const {
  return *std::ranges::find_if(
      devices_, [&](const DeviceInfo& device) { return device.backend == row.backend && device.name == row.device; });
}

void Terminal::show_rows(const std::vector<Row>& rows) {
  clear_progress();
  if (rows.empty()) return;
  if (std::exchange(last_case_, rows[0].case_name) != rows[0].case_name) {
    has_heading_ = false;
    print_line(depth_ == Depth::list ? last_case_
                                     : fmt::format("{}[{}/{}] {}", depth_ == Depth::time ? "\n" : "",
                                                   std::min(++shown_cases_, cases_), cases_, last_case_));
    if (!time_left_.empty() && stopwatch_.seconds() >= next_estimate_seconds_) {
      next_estimate_seconds_ = stopwatch_.seconds() + kSecondsBetweenEstimates;
      print_line("  (" + time_left_ + ")");
    }
  }
  std::map<std::string, std::vector<Row>> by_side;
  for (const Row& row : rows) by_side[row.device].push_back(row);
  for (const auto& [device, own] : by_side) show_side(own);
}

void Terminal::show_side(const std::vector<Row>& rows) {
  const std::string where = label(rows[0].backend, rows[0].device, rows[0].device_index);
  std::vector<std::string> good;
  for (const Row& row : rows) {
    if (row.status == Status::pass && !row.mode) good.push_back(passed(row, depth_));
  }
  if (depth_ == Depth::time) show_times(where, rows);
  if (!good.empty())
    print_line(fmt::format("  {:<7} {} {}", where, depth_ == Depth::list ? "runs" : "pass", fmt::join(good, ", ")));

  // A check of thousands of cases is read for its failures, unless the paths are its point.
  const bool shows_paths = depth_ == Depth::time || device_of(rows[0]).caps != Caps();
  // Each variant's trouble once, and no word on a mode that it skips while it runs in another.
  std::set<std::string> settled;
  for (const Row& row : rows) {
    if (row.status != Status::pass || !settled.insert(row.variant).second) continue;
    if (row.nodes) print_line(fusion_line(row));
    if (shows_paths && has_chosen_path(row)) print_line(path_line(row));
    if (row.preparation)
      print_line(fmt::format("          {}: outside the timed part: {}", row.variant, *row.preparation));
    if (row.graph_obstacle)
      print_line(fmt::format("          {}: eager only, since {}", row.variant, *row.graph_obstacle));
  }
  for (const Row& row : rows) {
    if (row.status == Status::pass || !settled.insert(row.variant).second) continue;
    const std::string_view status = row.status == Status::fail      ? "FAIL"
                                    : row.status == Status::crashed ? "CRASHED"
                                                                    : "unsupported";
    print_line(fmt::format("  {:<7} {} {}: {}", where, status, row.variant, row.reason.value_or("")));
    if (row.nodes) print_line(fusion_line(row));
    if (has_chosen_path(row)) print_line(path_line(row));
    if (row.replay) print_line(fmt::format("          replay: {}", *row.replay));
    if (row.smallest_case && row.smallest_replay)
      print_line(fmt::format("          smallest case that fails: {}\n            {}", *row.smallest_case,
                             *row.smallest_replay));
  }
}

void Terminal::show_times(const std::string& where, const std::vector<Row>& rows) {
  std::vector<std::vector<const Row*>> groups;
  for (const Row& row : rows) {
    if (!row.median_us) continue;
    if (groups.empty() || groups.back()[0]->mode != row.mode || groups.back()[0]->cache != row.cache)
      groups.emplace_back();
    groups.back().push_back(&row);
  }
  if (!groups.empty() && !std::exchange(has_heading_, true)) {
    print_line(fmt::format(fmt::runtime(kTimeColumns), "", "", "fused µs", "µs of", "baseline", "launches", "speed-up",
                           "saved µs", "by launch", "GB/s", "floor", "others, µs"));
  }
  const bool is_gpu = device_of(rows[0]).kind == DeviceKind::gpu;
  for (const auto& group : groups) print_line(time_line(where, group, is_gpu));
}

void Terminal::show_model_view(const std::vector<TokenRow>& rows) const {
  clear_progress();
  constexpr const char* kColumns = "  {:<7} {:<6} {:<26} {:>8} {:>11} {:>9}  {}";
  const TokenRow* previous = nullptr;
  for (const TokenRow& row : rows) {
    if (!previous || previous->model != row.model) {
      print_line(fmt::format("\nOne token of {}: {}", row.model, row.calls));
      if (row.note) print_line(printable(*row.note));
      print_line(fmt::format(fmt::runtime(kColumns), "", "", "", "launches", "µs a token", "saved µs", ""));
    }
    print_line(fmt::format(
        fmt::runtime(kColumns), label(row.backend, row.device), row.mode, level_label(row), count(row.launches),
        figure(row.median_us), row.saved_us == 0 ? "none" : figure(row.saved_us),
        (row.projected_tokens_per_s ? fmt::format("projection: {:.2f} tokens/s  ", *row.projected_tokens_per_s) : "") +
            row.warning.value_or("")));
    previous = &row;
  }
  for (const TokenRow& row : rows) {
    if (row.ops.size() > 1 && row.level == "deeper") show_shares(row, label(row.backend, row.device));
  }
}

void Terminal::show_summary(const std::vector<Row>& rows, bool interrupted) const {
  clear_progress();
  const auto total = [&](Status status) { return std::ranges::count(rows, status, &Row::status); };
  const std::string cases = fmt::format("{}{} cases", interrupted ? "Interrupted before the last of " : "", cases_);
  if (depth_ == Depth::list) {
    return print_line(
        fmt::format("\n{}: {} rows supported, {} unsupported", cases, total(Status::pass), total(Status::unsupported)));
  }
  print_line(fmt::format("\n{}: {} rows passed, {} failed, {} crashed, {} unsupported", cases, total(Status::pass),
                         total(Status::fail), total(Status::crashed), total(Status::unsupported)));
}

}  // namespace fusebench
