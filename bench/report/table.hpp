#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fusebench {

/// Cells are plain text; each rendering escapes them.
struct Table {
  enum class Align { left, right };
  struct Column {
    std::string title;
    Align align = Align::left;
  };

  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows = {};
};

constexpr Table::Align kRight = Table::Align::right;

/// Leaves out the rows that would take it past `most_bytes`, and says how many.
std::string markdown_table(const Table& table, size_t most_bytes = std::string::npos);
std::string terminal_table(const Table& table);

/// Text that GitHub shows as it is, on one line.
std::string markdown_escaped(std::string_view text);
/// A section that GitHub shows closed.
std::string markdown_details(std::string_view summary, std::string_view body);

/// At least three significant digits and no exponent; empty for an absent figure.
std::string format_figure(std::optional<double> value);

}  // namespace fusebench
