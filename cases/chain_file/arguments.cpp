#include "cases/chain_file/arguments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/text.hpp"

namespace fusebench {

using Kind = Expression::Kind;

size_t Arguments::positional_tensors() const {
  return std::ranges::count_if(given_,
                               [](const Argument& one) { return one.is_tensor && one.expression->keyword.empty(); });
}

bool Arguments::has_keyword(const std::string& name) const {
  return std::ranges::any_of(given_, [&](const Argument& one) { return one.expression->keyword == name; });
}

Arguments::Argument* Arguments::take(const std::string& name, bool is_tensor) {
  asked_.push_back(name);
  const bool by_keyword = has_keyword(name);
  const auto found = std::ranges::find_if(given_, [&](const Argument& one) {
    return !one.is_taken && (by_keyword ? one.expression->keyword == name
                                        : one.expression->keyword.empty() && one.is_tensor == is_tensor);
  });
  if (found == given_.end()) return nullptr;
  if (found->is_tensor != is_tensor)
    throw UsageError(fmt::format("{}'s {} must {}be a tensor", call_, name, is_tensor ? "" : "not "));
  found->is_taken = true;
  return &*found;
}

std::optional<Ref> Arguments::optional_tensor(const std::string& name) {
  const Argument* argument = take(name, true);
  return argument ? argument->tensor : std::nullopt;
}

Ref Arguments::tensor(const std::string& name) {
  if (std::optional<Ref> ref = optional_tensor(name)) return std::move(*ref);
  const bool got_number =
      std::ranges::any_of(given_, [](const Argument& one) { return !one.is_tensor && !one.is_taken; });
  throw UsageError(fmt::format("{} needs the tensor {} as an argument{}", call_, name,
                               got_number && name == "b" ? "; for a number, use scale(a, s, bias)" : ""));
}

const Expression* Arguments::other(const std::string& name) {
  const Argument* argument = take(name, false);
  return argument ? argument->expression : nullptr;
}

const Expression& Arguments::required(const std::string& name) {
  if (const Expression* expression = other(name)) return *expression;
  for (const Argument& one : given_) {
    if (one.is_taken || !likely_meant(one.expression->keyword, {name}) || one.expression->keyword.empty()) continue;
    throw UsageError(fmt::format("{} has no argument '{}'; did you mean '{}'?", call_, one.expression->keyword, name));
  }
  throw UsageError(fmt::format("{} needs the argument {}, which is no tensor", call_, name));
}

int64_t Arguments::whole(const Expression& expression) {
  expression.collect_names(whole_names_);
  return evaluate_whole(expression, params_);
}

Dims Arguments::list(const std::string& name) {
  const Expression& expression = required(name);
  if (expression.kind != Kind::list)
    throw UsageError(fmt::format("{}'s {} must be a list, in square brackets", call_, name));
  Dims numbers;
  numbers.reserve(expression.parts.size());
  for (const Expression& part : expression.parts) numbers.push_back(whole(part));
  return numbers;
}

int Arguments::axis(const Expression& expression, int rank) {
  const int64_t axis = whole(expression);
  if (axis < -rank || axis >= rank)
    throw UsageError(fmt::format("{}'s axis is {}, but the tensor has {} axes", call_, axis, rank));
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::string Arguments::word(const Expression& expression, const std::string& what,
                            const std::vector<std::string>& words) const {
  if (expression.kind != Kind::word)
    throw UsageError(fmt::format("{}'s {} must be one of \"{}\"", call_, what, fmt::join(words, "\", \"")));
  return match_name(what, expression.text, words);
}

void Arguments::set_real(Graph::Node& node, const std::string& scalar, const Expression& expression) const {
  const double value = evaluate(expression, params_);
  if (std::isfinite(value) && std::abs(value) > std::numeric_limits<float>::max())
    throw UsageError(fmt::format("{}'s {} is {}, which f32 cannot hold", call_, scalar, value));
  node.scalars.set(scalar, value);
  if (expression.kind == Kind::name && params_.has(expression.text) &&
      std::holds_alternative<double>(params_.at(expression.text)))
    node.parameters[scalar] = expression.text;
}

void Arguments::require_all_taken() const {
  for (const Argument& one : given_) {
    if (one.is_taken) continue;
    const std::string& keyword = one.expression->keyword;
    if (!keyword.empty() && std::ranges::count(asked_, keyword) == 0)
      throw UsageError(fmt::format("{} has no argument '{}'{}", call_, keyword, did_you_mean(keyword, asked_)));
    throw UsageError(fmt::format("{} has too many arguments; it takes ({})", call_, fmt::join(asked_, ", ")));
  }
}

}  // namespace fusebench
