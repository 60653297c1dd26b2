#include "bench/cli/gates.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/compare/side_by_side.hpp"
#include "bench/compare/slow_spots.hpp"
#include "core/files.hpp"
#include "core/output.hpp"

namespace fusebench {
namespace {

/// Our own unfused chains are baselines, and a near miss is meant not to fuse.
bool must_fuse(const Row& row) {
  return row.status == Status::pass && !row.is_near_miss() &&
         (row.backend == "ggml" || row.has_role(Role::fused) || row.has_role(Role::user));
}

std::vector<std::string> excess_launches(const Results& results, int64_t most) {
  std::set<std::string> complaints;
  int64_t counted = 0;
  for (const Row& row : results.rows) {
    if (!must_fuse(row) || !side_of(row, results).empty()) continue;
    ++counted;
    if (row.launches && *row.launches <= most) continue;
    const std::string what =
        fmt::format("--max-launches {}: {}, {} on {}", most, row.case_name, row.variant, row.backend);
    complaints.insert(row.launches
                          ? fmt::format("{}, takes {}{}", what, *row.launches, row.kernels ? ": " + *row.kernels : "")
                          : what + ", has launches that could not be counted");
  }
  if (counted == 0 && !results.rows.empty()) return {"--max-launches: no row ran that it applies to"};
  return {complaints.begin(), complaints.end()};
}

ExitCode require_fastest(const Results& results, double threshold_percent) {
  const SlowSpots slow(results, threshold_percent);
  if (slow.judged() == 0) {
    warn("--require-fastest: no verdict, since no GPU timed a fused variant beside another");
    return kBadUsage;
  }
  if (!slow.spots().empty()) print("\n" + terminal_table(slow.table()));
  print(fmt::format("fused is over {}% behind another variant in {} of {} timings.\n", threshold_percent,
                    slow.spots().size(), slow.judged()));
  return slow.spots().empty() ? kSuccess : kWrongResult;
}

}  // namespace

std::vector<Row> rows_without_side(const Results& results, const std::string& side) {
  std::vector<Row> rows = results.rows;
  std::erase_if(rows, [&](const Row& row) { return side_of(row, results) == side; });
  return rows;
}

ExitCode apply_gates(const Request& request, const Results& results) {
  if (request.settings.depth == RunSettings::Depth::list) return kSuccess;
  const std::vector<std::string> excess =
      request.most_launches ? excess_launches(results, *request.most_launches) : std::vector<std::string>();
  ExitCode code = excess.empty() ? kSuccess : kWrongResult;
  std::string markdown;
  for (const std::string& side : request.settings.backends.ggml.sides()) {
    if (std::ranges::count(results.context.devices, side, &DeviceInfo::side) == 0) continue;
    const bool is_gate = side == ggml::kBase;
    const SideBySide sides(results, side, is_gate, request.threshold_percent,
                           is_gate ? excess : std::vector<std::string>());
    print("\n" + sides.text());
    markdown += sides.markdown() + "\n";
    if (is_gate && sides.failures() > 0) code = kWrongResult;
    if (is_gate && code == kSuccess && sides.is_undecided()) code = kBadUsage;
  }
  for (const std::string& complaint : excess) warn(complaint);
  if (!request.outputs.markdown.empty()) write_file(request.outputs.markdown, markdown);
  const ExitCode race = request.require_fastest ? require_fastest(results, request.threshold_percent) : kSuccess;
  return code == kSuccess || race == kWrongResult ? race : code;
}

}  // namespace fusebench
