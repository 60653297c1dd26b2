#include "cases/chain_file/syntax.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "core/text.hpp"

namespace fusebench {
namespace {

using Kind = Expression::Kind;

bool is_name_letter(unsigned char letter) { return letter == '_' || (letter < 0x80 && std::isalnum(letter) != 0); }
bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

class Parser {
 public:
  Parser(std::string_view text, int line) : rest_(text), line_(line) {}

  std::vector<Statement> statements() {
    std::vector<Statement> all;
    while (next() != '\0') {
      if (take('\n') || take(';')) continue;
      Statement& statement = all.emplace_back(Statement{line_, {}, {}});
      do statement.names.push_back(name("a name to set"));
      while (take(','));
      expect('=');
      statement.value = sum();
      if (const char end = next(); end != '\0' && end != '\n' && end != ';') fail("the end of the line");
    }
    return all;
  }

  Expression lone_expression() {
    Expression result = sum();
    if (next() != '\0') fail("an operator, or the end");
    return result;
  }

 private:
  /// The next character that means something; 0 at the end. Inside brackets a line may go on.
  char next() {
    while (!rest_.empty()) {
      const char letter = rest_.front();
      if (letter == '\0') throw LineError(line_, "there is a NUL character here");
      if (letter == '#') {
        rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
      } else if (letter == ' ' || letter == '\t' || letter == '\r' || (letter == '\n' && !open_lines_.empty())) {
        skip();
      } else {
        return letter;
      }
    }
    return '\0';
  }

  void skip() {
    line_ += rest_.front() == '\n';
    rest_.remove_prefix(1);
  }

  bool take(char letter) {
    if (next() != letter) return false;
    skip();
    return true;
  }

  void expect(char letter) {
    if (!take(letter)) fail(fmt::format("'{}'", letter));
  }

  [[noreturn]] void fail(const std::string& wanted) {
    const std::string_view here =
        next() == '\0' ? "" : trimmed(rest_.substr(0, std::min<size_t>(rest_.find('\n'), 20)));
    const std::string found = here.empty() ? "the line ends" : fmt::format("found '{}'", valid_utf8(here));
    if (open_lines_.empty() || open_lines_.back() == line_)
      throw LineError(line_, fmt::format("expected {}, but {}", wanted, found));
    throw LineError(open_lines_.back(),
                    fmt::format("a bracket is not closed: expected {} on line {}, but {}", wanted, line_, found));
  }

  std::string name(const char* what) {
    if (const char first = next(); !is_name_letter(first) || is_digit(first)) fail(what);
    const size_t length = std::ranges::find_if_not(rest_, is_name_letter) - rest_.begin();
    if (length > kLongestName)
      throw LineError(line_, fmt::format("a name is past the limit of {} characters", kLongestName));
    std::string result(rest_.substr(0, length));
    rest_.remove_prefix(length);
    return result;
  }

  Expression joined(std::string_view operators, Expression (Parser::*part)()) {
    Expression first = (this->*part)();
    if (operators.find(next()) == std::string_view::npos) return first;
    Expression result{.kind = Kind::arithmetic, .line = first.line};
    result.parts.push_back(std::move(first));
    while (operators.find(next()) != std::string_view::npos) {
      result.text += rest_.front();
      skip();
      result.parts.push_back((this->*part)());
    }
    return result;
  }

  Expression sum() { return joined("+-", &Parser::product); }
  Expression product() { return joined("*/", &Parser::signed_term); }

  Expression signed_term() {
    bool is_negative = false;
    for (; next() == '-' || next() == '+'; skip()) is_negative ^= next() == '-';
    Expression value = term();
    if (!is_negative) return value;
    Expression result{
        .kind = Kind::arithmetic, .line = value.line, .text = "*", .parts = {{.line = value.line, .number = -1}}};
    result.parts.push_back(std::move(value));
    return result;
  }

  Expression term() {
    const char first = next();
    Expression result{.line = line_};
    if (is_digit(first) || first == '.') {
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), result.number);
      if (error != std::errc()) fail("a number that a double can hold");
      rest_.remove_prefix(end - rest_.data());
    } else if (first == '"' || first == '\'') {
      const size_t end = rest_.find_first_of(std::string{first, '\n'}, 1);
      if (end == std::string_view::npos || rest_[end] != first || end > kLongestName) fail("a word between two quotes");
      result.kind = Kind::word;
      result.text = rest_.substr(1, end - 1);
      rest_.remove_prefix(end + 1);
    } else if (first == '(') {
      open();
      result = sum();
      close(')');
    } else if (first == '[') {
      result.kind = Kind::list;
      result.parts = bracketed(']');
    } else {
      result.text = name("a name, a number or a call");
      result.kind = next() == '(' ? Kind::call : Kind::name;
      if (result.kind == Kind::call) result.parts = bracketed(')');
    }
    return result;
  }

  void open() {
    if (std::ssize(open_lines_) == kMostNesting)
      throw LineError(line_, fmt::format("the nesting is past the limit of {} brackets; give an inner result a name",
                                         kMostNesting));
    open_lines_.push_back(line_);
    skip();
  }

  void close(char bracket) {
    expect(bracket);
    open_lines_.pop_back();
  }

  std::vector<Expression> bracketed(char closer) {
    open();
    std::vector<Expression> items;
    while (next() != closer) {
      Expression item = sum();
      if (closer == ')' && item.kind == Kind::name && take('=')) {
        std::string keyword = std::move(item.text);
        item = sum();
        item.keyword = std::move(keyword);
      }
      items.push_back(std::move(item));
      if (!take(',')) break;
    }
    close(closer);
    return items;
  }

  std::string_view rest_;
  int line_;
  std::vector<int> open_lines_;
};

double value_of_name(const Expression& name, const Params& params) {
  if (!params.has(name.text)) {
    if (lower_case(name.text) == "inf" || lower_case(name.text) == "infinity") return HUGE_VAL;
    std::vector<std::string> known;
    for (const auto& [other, value] : params) known.push_back(other);
    throw LineError(name.line, fmt::format("'{}' is no parameter, and a number is needed here{}", name.text,
                                           did_you_mean(name.text, known)));
  }
  const Value& value = params.at(name.text);
  if (std::holds_alternative<std::string>(value))
    throw LineError(name.line, fmt::format("'{}' is no number", name.text));
  return std::holds_alternative<double>(value) ? std::get<double>(value)
                                               : static_cast<double>(std::get<int64_t>(value));
}

}  // namespace

void Expression::collect_names(std::set<std::string>& names) const {
  if (kind == Kind::name) names.insert(text);
  for (const Expression& part : parts) part.collect_names(names);
}

std::vector<Statement> parse_chain(std::string_view text, int first_line) {
  return Parser(text, first_line).statements();
}
Expression parse_expression(std::string_view text, int line) { return Parser(text, line).lone_expression(); }

bool is_name(std::string_view text) {
  return !text.empty() && text.size() <= kLongestName && !is_digit(text.front()) &&
         std::ranges::all_of(text, is_name_letter);
}

double evaluate(const Expression& expression, const Params& params) {
  if (expression.kind == Kind::number) return expression.number;
  if (expression.kind == Kind::name) return value_of_name(expression, params);
  if (expression.kind != Kind::arithmetic)
    throw LineError(expression.line, "a number is needed here: numbers and parameters, with + - * / and brackets");
  double result = evaluate(expression.parts[0], params);
  for (size_t index = 0; index < expression.text.size(); ++index) {
    const double other = evaluate(expression.parts[index + 1], params);
    const char sign = expression.text[index];
    if (sign == '/' && other == 0) throw LineError(expression.line, "this divides by zero");
    result = sign == '+'   ? result + other
             : sign == '-' ? result - other
             : sign == '*' ? result * other
                           : result / other;
  }
  if (std::isnan(result)) throw LineError(expression.line, "this is not a number");
  return result;
}

int64_t evaluate_whole(const Expression& expression, const Params& params) {
  constexpr double kLargest = 0x1p32, kRoundoff = 1e-13;
  const double value = evaluate(expression, params);
  if (std::abs(value) > kLargest)
    throw LineError(expression.line, fmt::format("{} is too large for a size or an index", value));
  if (std::abs(value - std::round(value)) <= kRoundoff * std::abs(value)) return std::llround(value);
  throw LineError(expression.line, fmt::format("a whole number is needed here, and this comes to {}", value));
}

}  // namespace fusebench
