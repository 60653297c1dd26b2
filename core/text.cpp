#include "core/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>
#include <utility>

#include "core/errors.hpp"

namespace fusebench {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != b[j - 1])}));
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

std::string format_bytes(double bytes) {
  constexpr std::array kUnits = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, kUnits[unit]);
}

std::string format_dims(const std::vector<int64_t>& dims) { return fmt::format("[{}]", fmt::join(dims, ", ")); }

std::string shell_quoted(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) || std::string_view("_-+=.,:/@%").find(letter) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  return fmt::format("'{}'", fmt::join(split(text, '\''), "'\\''"));
}

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(
      result, [](unsigned char letter) { return std::iscntrl(letter) && letter != '\n'; }, '?');
  return result;
}

std::string match_name(std::string_view what, std::string_view name, const std::vector<std::string>& known) {
  if (known.empty()) throw UsageError(fmt::format("unknown {} '{}'", what, name));
  const std::string wanted = lower_case(trimmed(name));
  const auto distance = [&](const std::string& candidate) {
    return std::pair(edit_distance(wanted, lower_case(candidate)), candidate.size() != wanted.size());
  };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  if (distance(nearest).first == 0) return nearest;
  throw UsageError(fmt::format("unknown {} '{}'; did you mean '{}'? The choices are {}", what, name, nearest,
                               fmt::join(known, ", ")));
}

}  // namespace fusebench
