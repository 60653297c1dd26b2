#include "bench/results/junit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "bench/results/xml.hpp"

namespace fusebench {
namespace {

std::string counts_of(const std::vector<Row>& rows) {
  const auto count = [&](Status status) { return std::ranges::count(rows, status, &Row::status); };
  return fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}")", rows.size(), count(Status::fail),
                     count(Status::crashed), count(Status::unsupported));
}

std::string test_case(const Row& row, const std::string& owner) {
  std::string name = fmt::format("{} {}", row.case_name, row.variant);
  if (row.mode) name += " " + *row.mode;
  if (row.cache) name += " " + *row.cache;
  const std::string opening = fmt::format(R"(    <testcase classname="{}.{}" name="{}")", xml_escaped(owner),
                                          xml_escaped(row.op), xml_escaped(name));
  if (row.status == Status::pass) return opening + "/>\n";

  const char* tag = row.status == Status::fail ? "failure" : row.status == Status::crashed ? "error" : "skipped";
  const std::string reason = row.reason.value_or(std::string(name_of(row.status)));
  const std::string details = row.replay ? fmt::format("{}\nRepeat with: {}", reason, *row.replay) : reason;
  return fmt::format("{0}>\n      <{1} message=\"{2}\">{3}</{1}>\n    </testcase>\n", opening, tag, xml_escaped(reason),
                     xml_escaped(details));
}

}  // namespace

std::string to_junit(const Results& results) {
  const auto owner_of = [&](const Row& row) {
    const bool has_siblings = std::ranges::count(results.context.devices, row.backend, &DeviceInfo::backend) > 1;
    return has_siblings && row.device_index ? fmt::format("{}:{}", row.backend, *row.device_index) : row.backend;
  };
  std::vector<Row> all = results.rows;
  if (results.context.interrupted) {
    // Or the file of a run that was killed would be all green.
    Row& row = all.emplace_back();
    row.backend = "fusebench";
    row.op = row.device = row.case_name = "run";
    row.variant = "finishes";
    row.status = Status::crashed;
    row.reason = "the run was interrupted, so rows are missing";
  }
  std::map<std::string, std::vector<Row>> suites;
  for (const Row& row : all) suites[fmt::format("{} ({})", owner_of(row), row.device)].push_back(row);

  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  xml += fmt::format("<testsuites name=\"fusebench\" {}>\n", counts_of(all));
  for (const auto& [name, rows] : suites) {
    xml += fmt::format("  <testsuite name=\"{}\" {}>\n", xml_escaped(name), counts_of(rows));
    for (const Row& row : rows) xml += test_case(row, owner_of(row));
    xml += "  </testsuite>\n";
  }
  return xml + "</testsuites>\n";
}

}  // namespace fusebench
