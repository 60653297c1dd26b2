#include "cases/parameter.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <limits>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr size_t kMaxListLength = 10000;

template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

int64_t parse_whole(const std::string& name, std::string_view text, int64_t low, int64_t high) {
  const std::optional<double> number = parse_number<double>(text);  // Python writes 64.0 as readily as 64
  if (number && *number >= low && *number <= high && *number == std::floor(*number)) return std::llround(*number);
  throw UsageError(fmt::format("{} must be a whole number from {} to {}, not '{}'", name, low, high, text));
}

void append_range(const Parameter& parameter, const std::string& text, std::vector<Value>& values) {
  const std::vector<std::string> parts = split(text, ':');
  if (!parameter.is_whole() || parts.size() > 3) {
    throw UsageError(
        fmt::format("{}: '{}' is no range; write whole numbers as 1:4096:x2 or 8:64:+8", parameter.name, text));
  }
  const auto first = std::get<int64_t>(parameter.parse(parts[0]));
  const auto last = std::get<int64_t>(parameter.parse(parts[1]));
  const std::string step_text = parts.size() == 3 ? lower_case(trimmed(parts[2])) : "1";
  const bool multiplies = step_text.starts_with('x');
  const int64_t step =
      parse_whole("the step of " + parameter.name, step_text.substr(multiplies ? 1 : 0), multiplies ? 2 : 1, kMaxSize);
  if (first > last || (multiplies && first <= 0)) {
    throw UsageError(fmt::format("{}: the range '{}' never reaches its end", parameter.name, text));
  }
  for (int64_t value = first; value <= last && values.size() <= kMaxListLength;) {
    values.emplace_back(value);
    value = multiplies ? value * step : value + step;
  }
}

}  // namespace

Value Parameter::parse(std::string_view text) const {
  const std::string word = lower_case(trimmed(text));
  if (kind == Kind::choice) return match_name(name, trimmed(text), choices);
  if (kind == Kind::tensor) return std::string(trimmed(text));
  if (kind == Kind::flag && (word == "true" || word == "false")) return int64_t{word == "true"};
  if (kind == Kind::whole) return parse_whole(name, word, -kMaxSize, kMaxSize);
  if (kind != Kind::real) return parse_whole(name, word, kind == Kind::size ? 1 : 0, kind == Kind::flag ? 1 : kMaxSize);
  const std::optional<double> number = parse_number<double>(word);
  if (number && std::abs(*number) <= std::numeric_limits<float>::max()) return *number;
  throw UsageError(fmt::format("{} must be a finite f32 number such as 0.25, not '{}'", name, text));
}

std::vector<Value> Parameter::parse_list(std::string_view text) const {
  std::vector<Value> values;
  for (const std::string& item : split(text, ',')) {
    if (item.find(':') == std::string::npos) {
      values.push_back(parse(item));
    } else {
      append_range(*this, item, values);
    }
  }
  if (values.size() > kMaxListLength) {
    throw UsageError(fmt::format("{} has more than {} values; take a longer step", name, kMaxListLength));
  }
  return values;
}

}  // namespace fusebench
