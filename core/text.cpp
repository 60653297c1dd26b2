#include "core/text.hpp"

#include <fmt/format.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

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

std::string decoded_text(std::string_view bytes) {
  UErrorCode status = U_ZERO_ERROR;
  int32_t mark = 0;
  const auto size = static_cast<int32_t>(bytes.size());
  const char* charset = ucnv_detectUnicodeSignature(bytes.data(), size, &mark, &status);
  std::string text;
  return icu::UnicodeString(bytes.data() + mark, size - mark, charset ? charset : "UTF-8").toUTF8String(text);
}

std::string valid_utf8(std::string_view text) {
  std::string valid;
  return icu::UnicodeString::fromUTF8(text).toUTF8String(valid);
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

std::string source_name(std::string_view name) {
  const auto is_word = [](const std::string& part) {
    return !part.empty() && std::ranges::all_of(part, [](unsigned char letter) { return std::isalnum(letter) != 0; });
  };
  const std::vector<std::string> parts = split(name, '_');
  const bool is_plain = std::ranges::all_of(parts, is_word) && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
                        lower_case(parts[0]) != "gl" && parts[0] != "hex";
  if (is_plain) return std::string(name) + "_";
  std::string digits = "hex_";
  for (const unsigned char letter : name) digits += fmt::format("{:02x}", letter);
  return digits + "_";
}

std::optional<std::string> likely_meant(std::string_view name, const std::vector<std::string>& known) {
  const std::string wanted = lower_case(trimmed(name));
  const auto distance = [&](const std::string& candidate) {
    return std::pair(edit_distance(wanted, lower_case(candidate)), candidate.size() != wanted.size());
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest == known.end() || distance(*nearest).first > std::max<size_t>(2, wanted.size() / 3)) return std::nullopt;
  return *nearest;
}

std::string did_you_mean(std::string_view name, const std::vector<std::string>& known) {
  const std::optional<std::string> meant = likely_meant(name, known);
  return meant ? fmt::format("; did you mean '{}'?", *meant) : "";
}

std::string match_name(std::string_view what, std::string_view name, const std::vector<std::string>& known) {
  if (known.empty()) throw UsageError(fmt::format("unknown {} '{}'", what, name));
  const std::optional<std::string> meant = likely_meant(name, known);
  if (meant && lower_case(*meant) == lower_case(trimmed(name))) return *meant;
  throw UsageError(fmt::format("unknown {} '{}'{} The choices are {}", what, name,
                               meant ? fmt::format("; did you mean '{}'?", *meant) : ".", fmt::join(known, ", ")));
}

}  // namespace fusebench
