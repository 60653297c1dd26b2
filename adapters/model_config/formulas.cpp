#include "adapters/model_config/formulas.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "cases/parameter.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

using Kind = Expression::Kind;

constexpr int64_t kMaxLayers = 4096;

/// Each of these keys would have served.
struct MissingKeys : UsageError {
  explicit MissingKeys(std::vector<std::string> names)
      : UsageError(fmt::format("the key {} is missing", names[0]) +
                   (names.size() == 1
                        ? ""
                        : fmt::format(" ({} would serve too)", fmt::join(names.begin() + 1, names.end(), " or ")))),
        keys(std::move(names)) {}

  std::vector<std::string> keys;
};

std::string excerpt(const Json& value) { return printable(valid_utf8(compact(value).substr(0, 40))); }

Term truth(bool value) { return {value ? 1.0 : 0.0}; }

bool has_word(const Expression& list, const Json& word) {
  return std::ranges::any_of(list.parts, [&](const Expression& one) { return word == one.text; });
}

}  // namespace

Term Formulas::term(const TomlValue& ways, int64_t layer) const {
  std::vector<std::string> missing;
  for (const TomlValue& way : ways.is_text() ? std::vector{ways} : ways.items()) {
    try {
      return term(parse_expression(way.text(), way.line()), layer);
    } catch (const MissingKeys& lack) {
      std::ranges::copy_if(lack.keys, std::back_inserter(missing),
                           [&](const std::string& key) { return std::ranges::count(missing, key) == 0; });
    }
  }
  throw MissingKeys(missing);
}

int64_t Formulas::sum_over_layers(const TomlValue& ways) const {
  double sum = 0;
  for (int64_t layer = 0, count = layers(); layer < count; ++layer) sum += term(ways, layer).number;
  return static_cast<int64_t>(sum);
}

int64_t Formulas::layers() const {
  const Term count = named("layers", 0);
  if (count.number > kMaxLayers || count.number < 1)
    throw UsageError(fmt::format("{} is {}, but must be from 1 to {}", count.origin, count.number, kMaxLayers));
  return static_cast<int64_t>(count.number);
}

Term Formulas::term(const Expression& formula, int64_t layer) const {
  if (formula.kind == Kind::number) return {formula.number, "", fmt::to_string(formula.number)};
  if (formula.kind == Kind::word) return {0, formula.text};
  if (formula.kind == Kind::name) return named(formula.text, layer);
  if (formula.kind == Kind::arithmetic) return arithmetic(formula, layer);
  const bool takes_terms = formula.text == "equal" || formula.text == "max" || formula.text == "less" ||
                           formula.text == "mod" || formula.text == "floor";
  return takes_terms ? of_terms(formula, layer) : of_key(formula, layer);
}

Term Formulas::named(const std::string& name, int64_t layer) const {
  if (name == "layer") return {static_cast<double>(layer)};
  for (const TomlValue& table : values_) {
    if (const auto ways = table.find(name)) return term(*ways, layer);
  }
  return of_key({.kind = Kind::call, .text = "size", .parts = {{.text = name}}}, layer);
}

Term Formulas::arithmetic(const Expression& formula, int64_t layer) const {
  Term result = term(formula.parts[0], layer);
  for (size_t index = 0; index < formula.text.size(); ++index) {
    const char sign = formula.text[index];
    if (sign == '*' && result.number == 0) continue;  // so a condition guards the keys after it
    const Term other = term(formula.parts[index + 1], layer);
    if (sign == '/' && std::fmod(result.number, other.number) != 0)
      throw UsageError(
          fmt::format("{} is {}, which {} ({}) must divide", result.origin, result.number, other.origin, other.number));
    result.number = sign == '+'   ? result.number + other.number
                    : sign == '-' ? result.number - other.number
                    : sign == '*' ? result.number * other.number
                                  : result.number / other.number;
    result.origin += fmt::format(" {} {}", sign, other.origin);
  }
  return result;
}

Term Formulas::of_terms(const Expression& call, int64_t layer) const {
  const Term a = term(call.parts.front(), layer), b = term(call.parts.back(), layer);
  if (call.text == "equal") return truth(a.number == b.number && a.word == b.word);
  if (call.text == "less") return truth(a.number < b.number);
  if (call.text == "floor") return {std::floor(a.number), "", a.origin};
  return {call.text == "max" ? std::max(a.number, b.number) : std::fmod(a.number, b.number)};
}

Term Formulas::of_key(const Expression& call, int64_t layer) const {
  const std::string &function = call.text, &path = call.parts.front().text;
  if (function == "has") return truth(find(path) != nullptr && !find(path)->is_null());
  if (function == "null" && find(path) != nullptr && find(path)->is_null()) return truth(true);
  const Json& value = at(path);
  if (function == "null") return truth(false);
  if (function == "text") {
    if (!value.is_string()) reject(path, "a string");
    const auto renamed = std::ranges::find(call.parts, value.get<std::string>(), &Expression::keyword);
    return {0, renamed > call.parts.begin() && renamed != call.parts.end() ? renamed->text : value.get<std::string>()};
  }
  if (function == "length" || function == "lists") {
    if (!value.is_array() && (function == "lists" || !value.is_string())) reject(path, "a list");
    if (function == "lists") return truth(std::find(value.begin(), value.end(), layer) != value.end());
    return {static_cast<double>(value.is_string() ? value.get<std::string>().size() : value.size()), "",
            "the length of " + quoted(path)};
  }
  if (function == "marked") {
    const Json mark = item(path, layer);
    if (!has_word(call.parts[1], mark) && !has_word(call.parts[2], mark))
      throw UsageError(fmt::format("{} has {}, which is no kind of layer known here", quoted(path), excerpt(mark)));
    return truth(has_word(call.parts[1], mark));
  }
  const Json scalar = function == "item" ? item(path, layer) : value;
  if (scalar.is_boolean() && function != "size") return truth(scalar.get<bool>());
  const double number = scalar.is_number() ? scalar.get<double>() : -1;
  if (function == "size" && (number < 1 || number > kMaxSize || number != std::floor(number)))
    reject(path, fmt::format("a whole number from 1 to {}", kMaxSize));
  if (number < 0) reject(path, function == "item" ? "a list of numbers" : "a number, and not negative");
  return {number, "", quoted(path)};
}

const Json* Formulas::find(const std::string& path) const {
  const Json* value = config_;
  for (const std::string& key : split(path, '.')) {
    if (!value->contains(key)) return nullptr;
    value = &value->at(key);
  }
  return value;
}

/// To transformers, a null and "auto" both ask for the value to be worked out.
const Json& Formulas::at(const std::string& path) const {
  const Json* value = find(path);
  if (value == nullptr || value->is_null() || *value == "auto") throw MissingKeys({quoted(path)});
  return *value;
}

/// A list may go on past the layers, for those that only draft tokens.
Json Formulas::item(const std::string& path, int64_t layer) const {
  const Json& list = at(path);
  if (list.is_string() && std::ssize(list.get_ref<const std::string&>()) >= layers())
    return list.get_ref<const std::string&>().substr(layer, 1);
  if (!list.is_array() || std::ssize(list) < layers()) reject(path, fmt::format("a list of {} layers", layers()));
  return list[layer];
}

void Formulas::reject(const std::string& path, std::string_view wanted) const {
  throw UsageError(fmt::format("{} is {}, but must be {}", quoted(path), excerpt(at(path)), wanted));
}

}  // namespace fusebench
