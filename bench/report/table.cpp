#include "bench/report/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/text.hpp"

namespace fusebench {
namespace {

std::string one_line(std::string_view text) {
  std::string line = printable(text);
  std::ranges::replace(line, '\n', ' ');
  return line;
}

size_t characters_in(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

std::vector<std::string> titles_of(const Table& table) {
  std::vector<std::string> titles;
  titles.reserve(table.columns.size());
  for (const Table::Column& column : table.columns) titles.push_back(column.title);
  return titles;
}

std::string markdown_line(const std::vector<std::string>& cells) {
  std::string line = "|";
  for (const std::string& cell : cells) line += fmt::format(" {} |", markdown_escaped(cell));
  return line + "\n";
}

}  // namespace

std::string markdown_table(const Table& table, size_t most_bytes) {
  std::string text = markdown_line(titles_of(table)) + "|";
  for (const Table::Column& column : table.columns) text += column.align == Table::Align::right ? "--:|" : "---|";
  text += "\n";
  for (size_t shown = 0; shown < table.rows.size(); ++shown) {
    const std::string line = markdown_line(table.rows[shown]);
    if (text.size() + line.size() > most_bytes) {
      return fmt::format("{}\n{} more rows do not fit in a comment.\n", text, table.rows.size() - shown);
    }
    text += line;
  }
  return text;
}

std::string terminal_table(const Table& table) {
  std::vector<std::vector<std::string>> lines = table.rows;
  lines.insert(lines.begin(), titles_of(table));
  std::vector<size_t> widths(table.columns.size());
  for (const auto& cells : lines) {
    for (size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], characters_in(cells[i]));
  }
  std::string text;
  for (const auto& cells : lines) {
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string padding(widths[i] - characters_in(cells[i]), ' ');
      text +=
          table.columns[i].align == Table::Align::right ? padding + one_line(cells[i]) : one_line(cells[i]) + padding;
      text += "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string markdown_escaped(std::string_view text) {
  const std::string line = one_line(text);
  const auto is_word = [&](size_t at) {
    return at < line.size() && std::isalnum(static_cast<unsigned char>(line[at]));
  };
  std::string result;
  for (size_t at = 0; at < line.size(); ++at) {
    switch (const char letter = line[at]) {
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '&': result += "&amp;"; break;
      // GitHub finds mentions after unescaping, so only a word joiner keeps a name from notifying someone.
      case '@': result += "@&#8288;"; break;
      // Inside a word, as in every op's name, an underscore is no emphasis.
      case '_': result += is_word(at - 1) && is_word(at + 1) ? "_" : "\\_"; break;
      default:
        if (std::string_view("\\`*[]|~$#").find(letter) != std::string_view::npos) result += '\\';
        result += letter;
    }
  }
  return result;
}

std::string markdown_details(std::string_view summary, std::string_view body) {
  return fmt::format("<details><summary>{}</summary>\n\n{}\n</details>\n", summary, body);
}

std::string format_figure(std::optional<double> value) {
  if (!value) return "";
  const double size = std::abs(*value);
  const int decimals = size >= 99.95 ? 0 : size >= 9.995 ? 1 : size >= 0.9995 || size == 0 ? 2 : 3;
  return fmt::format("{:.{}f}", *value, decimals);
}

}  // namespace fusebench
