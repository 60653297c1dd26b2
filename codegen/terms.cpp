#include "codegen/terms.hpp"

#include <algorithm>
#include <bit>

namespace fusebench::codegen {

using Kind = Term::Kind;

std::vector<int> sources_of(const Index& index, const IndexSpace& space) {
  std::set<int> seen;
  std::vector<int> sources;
  for (std::vector<const Index*> open = {&index}; !open.empty();) {
    const Index* next = open.back();
    open.pop_back();
    for (const auto& [atom, factor] : next->factors) {
      if (!seen.insert(atom).second) continue;
      if (space[atom].kind == Atom::Kind::data) sources.push_back(space[atom].source);
      open.push_back(&space[atom].dividend);
    }
  }
  return sources;
}

int Terms::add(Term term, const Variables& bound) {
  const auto [place, is_new] =
      known_.try_emplace({term.kind, term.name, term.operands, term.variable, term.access.buffer, term.access.type,
                          term.access.offset, term.position, std::bit_cast<uint32_t>(term.value)},
                         static_cast<int>(kernel_.terms.size()));
  if (!is_new) return place->second;
  for (const int operand : term.operands) {
    const Term& other = kernel_.terms[operand];
    term.round = std::max(term.round, other.round);
    std::ranges::set_difference(other.variables, bound, std::inserter(term.variables, term.variables.end()));
  }
  has_packed_integer_ |= term.is_integer && term.variables.contains(kernel_.lane);
  kernel_.terms.push_back(std::move(term));
  return place->second;
}

void Terms::depend_on(const Index& index, Term& term) const {
  term.variables = kernel_.indices.variables_of(index);
  term.operands = sources_of(index, kernel_.indices);
}

int Terms::constant(double value) { return add({.kind = Kind::constant, .value = static_cast<float>(value)}); }

int Terms::argument(const std::string& name) {
  if (std::ranges::count(kernel_.arguments, name) == 0) kernel_.arguments.push_back(name);
  return add({.kind = Kind::argument, .name = name});
}

int Terms::position(const Index& index) {
  if (index.is_constant()) return constant(static_cast<double>(index.constant));
  Term term{.kind = Kind::position, .position = index, .round = 1};
  depend_on(index, term);
  return add(std::move(term));
}

int Terms::load(const Access& from) {
  Term term{.kind = Kind::load, .access = from, .is_integer = from.type == DType::i32};
  depend_on(from.offset, term);
  return add(std::move(term));
}

int Terms::apply(const std::string& function, std::vector<int> operands) {
  const bool is_integer = function == "int" || (function == "choose" && (*this)[operands.back()].is_integer);
  return add(
      {.kind = Kind::apply, .name = function, .operands = std::move(operands), .is_integer = is_integer, .round = 1});
}

int Terms::converted(int term, DType type) {
  if ((*this)[term].is_integer != (type == DType::i32)) term = apply(type == DType::i32 ? "int" : "float", {term});
  const Term& value = (*this)[term];
  const bool is_half = value.kind == Kind::load ? value.access.type == DType::f16 : value.name == "round_to_half";
  return type == DType::f16 && !is_half ? apply("round_to_half", {term}) : term;
}

int Terms::reduce(Kind kind, int variable, const Column* column, int body) {
  Term term{.kind = kind, .operands = {body}, .variable = variable, .round = std::max((*this)[body].round, 1)};
  if (kind == Kind::prefix_sum) {
    term.variables = {variable};
    return add(std::move(term));
  }
  term.round += column != nullptr;
  return add(std::move(term), column ? Variables{variable, kernel_.lane} : Variables{variable});
}

int Terms::rank(int variable, std::vector<int> operands, const Index& position) {
  return add({.kind = Kind::rank,
              .operands = std::move(operands),
              .variable = variable,
              .position = position,
              .is_integer = true,
              .variables = kernel_.indices.variables_of(position),
              .round = 1},
             {variable});
}

Index Terms::as_index(int term, int64_t size) { return kernel_.indices.data(term, size, (*this)[term].variables); }

void Terms::name_unnamed(int term, const std::string& label) {
  if (kernel_.terms[term].label.empty()) kernel_.terms[term].label = label;
}

}  // namespace fusebench::codegen
