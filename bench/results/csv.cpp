#include "bench/results/csv.hpp"

#include <fmt/format.h>

#include <cmath>

#include "bench/results/fields.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

std::string cell(const std::string& raw) {
  std::string text = printable(valid_utf8(raw));
  if (trimmed(text).find_first_of("=+-@") == 0) text.insert(0, "'");
  // Some locales' spreadsheets split at semicolons.
  if (text.find_first_of(",;\"\n") == std::string::npos) return text;
  return fmt::format("\"{}\"", fmt::join(split(text, '"'), "\"\""));
}

std::string cell(bool flag) { return flag ? "true" : "false"; }
std::string cell(int64_t number) { return std::to_string(number); }
std::string cell(double number) { return std::isfinite(number) ? fmt::format("{}", number) : ""; }
std::string cell(Status status) { return std::string(name_of(status)); }
std::string cell(const Params& params) { return cell(params.to_string()); }
std::string cell(const std::vector<double>& samples) { return fmt::format("{}", fmt::join(samples, " ")); }

template <class Held>
std::string cell(const std::optional<Held>& value) {
  return value ? cell(*value) : "";
}

std::string line_of(const Row& row, auto cell_of_field) {
  std::vector<std::string> cells;
  visit_fields(row, [&](const char* name, const auto& value) { cells.push_back(cell_of_field(name, value)); });
  return fmt::format("{}\n", fmt::join(cells, ","));
}

}  // namespace

std::string to_csv(const std::vector<Row>& rows) {
  std::string text = line_of(Row(), [](const char* name, const auto&) { return name; });
  for (const Row& row : rows) text += line_of(row, [](const char*, const auto& value) { return cell(value); });
  return text;
}

}  // namespace fusebench
