// The text of a chain, and of sizes and scalars. Everything here throws LineError.
#pragma once

#include <set>

#include "cases/toml_file.hpp"

namespace fusebench {

constexpr int kMostNesting = 200;
constexpr int kMostNodes = 10000;
constexpr size_t kLongestName = 100;

struct Expression {
  enum class Kind { number, name, word, list, call, arithmetic };

  Kind kind = Kind::number;
  int line = 0;
  double number = 0;
  /// A name; a word that was in quotes; the name called; or the operator before each part but the first.
  std::string text = {};
  std::vector<Expression> parts = {};
  std::string keyword = {};  // of an argument that is given as `keyword = value`

  /// Every name in it but those that are called.
  void collect_names(std::set<std::string>& names) const;
};

struct Statement {
  int line;
  std::vector<std::string> names;
  Expression value;
};

std::vector<Statement> parse_chain(std::string_view text, int first_line);
Expression parse_expression(std::string_view text, int line);
bool is_name(std::string_view text);

/// Of numbers, parameters and arithmetic.
double evaluate(const Expression& expression, const Params& params);
int64_t evaluate_whole(const Expression& expression, const Params& params);

}  // namespace fusebench
