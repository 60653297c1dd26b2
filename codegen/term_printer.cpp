#include "codegen/term_printer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>

#include "codegen/terms.hpp"
#include "core/text.hpp"

namespace fusebench::codegen {
namespace {

using Kind = Term::Kind;

constexpr int64_t kMostUnrolled = 32;
constexpr size_t kLongestInlined = 40;
constexpr int64_t kLargestInt = std::numeric_limits<int32_t>::max();
constexpr int64_t kLargestUint = std::numeric_limits<uint32_t>::max();

bool is_operator(const std::string& function) { return function.size() == 1; }

std::string suffix_of(DType type) { return type == DType::f16 ? "_half" : type == DType::i32 ? "_int" : ""; }

std::string sum_of(const std::vector<std::string>& parts) {
  return parts.empty() ? "0" : fmt::to_string(fmt::join(parts, " + "));
}

}  // namespace

std::string literal(int64_t value) {
  return fmt::format("{}{}", value, value > kLargestUint ? "ul" : value > kLargestInt ? "u" : "");
}

std::string literal(float value) {
  if (std::isinf(value)) return value > 0 ? "infinity()" : "(-infinity())";
  std::string digits = fmt::format("{}", value);
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  return fmt::format(fmt::runtime(std::signbit(value) ? "({}f)" : "{}f"), digits);
}

TermPrinter::TermPrinter(const Kernel& kernel, std::string unroll)
    : kernel_(kernel), indices_(kernel.indices), unroll_(std::move(unroll)), uses_(kernel.terms.size()) {
  for (const Term& term : kernel.terms) {
    for (const int operand : term.operands) ++uses_[operand];
  }
}

std::string TermPrinter::text() const { return fmt::format("{}\n", fmt::join(lines_, "\n")); }

void TermPrinter::line(const std::string& text) {
  lines_.push_back(text.empty() ? "" : std::string(2 * blocks_.size(), ' ') + text);
}

void TermPrinter::open(const std::string& header, int64_t passes) {
  const Block block{.first_line = lines_.size(), .repeats = std::min(blocks_.back().repeats * passes, kLargestInt)};
  line(header + (header.empty() ? "{" : " {"));
  blocks_.push_back(block);
  if (passes > 1) loop_iterations_ += block.repeats;
}

void TermPrinter::open_loop(const std::string& header, int64_t iterations, bool unrolls) {
  const size_t first_line = lines_.size();
  if (unrolls) line(unroll_);
  open(header, iterations);
  blocks_.back().first_line = first_line;
  blocks_.back().is_loop = true;
}

void TermPrinter::close() {
  blocks_.pop_back();
  line("}");
}

void TermPrinter::line_before_loop(const std::string& text) {
  if (!blocks_.back().is_loop) return line(text);
  lines_.insert(lines_.begin() + static_cast<int64_t>(blocks_.back().first_line++),
                std::string(2 * blocks_.size() - 2, ' ') + text);
}

void TermPrinter::define(int variable, const std::string& name) { blocks_.back().atoms[variable] = name; }

/// Only these end in a number, and only a user's own names in an underscore.
std::string TermPrinter::fresh(const std::string& label) {
  const std::string stem = source_name(label.empty() ? "t" : label);
  return stem + std::to_string(uses_of_label_[stem]++);
}

const std::string* TermPrinter::find(std::map<int, std::string> Block::*names, int id) const {
  for (const Block& block : blocks_) {
    if (const auto found = (block.*names).find(id); found != (block.*names).end()) return &found->second;
  }
  return nullptr;
}

std::string TermPrinter::type_of(int term) const {
  return kernel_.terms[term].is_integer ? "int" : is_pack(term) ? "vec4" : "float";
}

std::string TermPrinter::as_pack(int term) { return is_pack(term) ? name(term) : "vec4(" + name(term) + ")"; }

std::string TermPrinter::across_team(const std::string& function, const std::string& operands) {
  constexpr int64_t kNarrowestSubgroup = 4, kShuffles = 16;
  loop_iterations_ += blocks_.back().repeats * (team / kNarrowestSubgroup / kNarrowestSubgroup + kShuffles);
  return fmt::format("team_{}({}, {}, phase)", function, operands, team);
}

void TermPrinter::hoist(int term) {
  std::set<int> seen;
  hoist(term, seen);
}

void TermPrinter::hoist(int term, std::set<int>& seen) {
  if (find(&Block::terms, term) || !seen.insert(term).second) return;
  const auto has_value = [&](int variable) { return variable == kernel_.lane || find(&Block::atoms, variable); };
  if (std::ranges::all_of(kernel_.terms[term].variables, has_value)) {
    name(term);
    return;
  }
  for (const int operand : kernel_.terms[term].operands) hoist(operand, seen);
}

std::string TermPrinter::name(int id) {
  if (const std::string* known = find(&Block::terms, id)) return *known;
  const Term& term = kernel_.terms[id];
  if (term.kind == Kind::constant) return literal(term.value);
  if (term.kind == Kind::argument) return source_name(term.name);
  const bool is_loop = term.kind == Kind::sum || term.kind == Kind::max || term.kind == Kind::rank;
  const std::string value = is_loop ? serial_reduction(id) : expression(id);
  if (const auto carried = carried_.extract(id)) {
    line(fmt::format("{} = {};", carried.mapped(), value));
    return blocks_[blocks_.size() - 2].terms[id] = carried.mapped();
  }
  if (is_loop) return blocks_.back().terms[id] = value;
  // A short step that the chain has no name for reads best inside the one expression that uses it.
  if (term.label.empty() && uses_[id] == 1 && term.kind != Kind::prefix_sum && value.size() <= kLongestInlined)
    return blocks_.back().terms[id] = term.kind == Kind::apply && is_operator(term.name) ? "(" + value + ")" : value;
  const std::string own = fresh(term.label);
  line(fmt::format("const {} {} = {};", type_of(id), own, value));
  return blocks_.back().terms[id] = own;
}

void TermPrinter::settle(int term) {
  ++uses_[term];
  name(term);
}

std::string TermPrinter::expression(int id) {
  const Term& term = kernel_.terms[id];
  if (term.kind == Kind::apply) return apply(id);
  if (term.kind == Kind::prefix_sum) {
    const std::string value = name(term.operands[0]), carry = fresh("carry");
    line_before_loop(fmt::format("float {} = 0.0f;", carry));
    return across_team("prefix_sum", value + ", " + carry);
  }
  const Index& at = term.kind == Kind::load ? term.access.offset : term.position;
  const auto one = [&](const Index& own) {
    return term.kind == Kind::load ? fmt::format("load{}({})", suffix_of(term.access.type), place(term.access, own))
                                   : fmt::format("float({})", index(own));
  };
  if (!is_pack(id)) return one(at);
  if (const std::optional<Index> first = term.kind == Kind::load ? as_one_access(term.access) : std::nullopt)
    return fmt::format("load{}4({})", suffix_of(term.access.type), place(term.access, *first));
  std::vector<std::string> lanes(kPack);
  for (int lane = 0; lane < kPack; ++lane) lanes[lane] = one(indices_.substitute(at, kernel_.lane, lane));
  return fmt::format("vec4({})", fmt::join(lanes, ", "));
}

std::string TermPrinter::apply(int id) {
  const Term& term = kernel_.terms[id];
  std::vector<std::string> operands;
  operands.reserve(term.operands.size());
  for (const int operand : term.operands)
    operands.push_back(is_pack(id) && !is_operator(term.name) ? as_pack(operand) : name(operand));
  if (is_operator(term.name)) return fmt::format("{} {} {}", operands[0], term.name, operands[1]);
  return fmt::format("{}({})", term.name, fmt::join(operands, ", "));
}

std::string TermPrinter::serial_reduction(int id) {
  const Term& term = kernel_.terms[id];
  for (const int operand : term.operands) hoist(operand);
  std::string result = fresh(term.label.empty() ? term.kind == Kind::rank ? "rank" : "total" : term.label);
  const std::string start = term.kind == Kind::rank ? "0" : literal(term.kind == Kind::max ? -INFINITY : 0.0F);
  line(fmt::format("{} {} = {};", type_of(id), result, is_pack(id) ? "vec4(" + start + ")" : start));
  const std::string counter = fresh("k");
  const int64_t length = indices_[term.variable].size;
  open_loop(fmt::format("for (uint {0} = 0; {0} < {1}; ++{0})", counter, literal(length)), length,
            length <= kMostUnrolled);
  define(term.variable, counter);
  std::vector<std::string> operands;
  operands.reserve(term.operands.size());
  for (const int operand : term.operands) operands.push_back(is_pack(id) ? as_pack(operand) : name(operand));
  line(term.kind == Kind::sum   ? fmt::format("{0} = {0} + {1};", result, operands[0])
       : term.kind == Kind::max ? fmt::format("{0} = max({0}, {1});", result, operands[0])
                                : fmt::format("{} += outranks({});", result, fmt::join(operands, ", ")));
  close();
  return result;
}

std::string TermPrinter::atom(int id) {
  if (const std::string* known = find(&Block::atoms, id)) return *known;
  const Atom own = indices_[id];
  if (own.kind == Atom::Kind::data) return "uint(" + name(own.source) + ")";
  const std::string dividend = index(own.dividend);
  const std::string result = fresh("i");
  line(fmt::format(fmt::runtime(dividend.find(' ') == std::string::npos ? "const uint {} = {} {} {};"
                                                                        : "const uint {} = ({}) {} {};"),
                   result, dividend, own.kind == Atom::Kind::quotient ? '/' : '%', literal(own.divisor)));
  return blocks_.back().atoms[id] = result;
}

std::string TermPrinter::index(const Index& at) {
  std::vector<std::string> parts;
  parts.reserve(at.factors.size() + 1);
  for (const auto& [id, factor] : at.factors)
    parts.push_back(factor == 1 ? atom(id) : atom(id) + " * " + literal(factor));
  if (at.constant > 0) parts.push_back(literal(at.constant));
  return sum_of(parts);
}

/// What grows with the rows is summed in 64 bits, and the rest in 32 where that is enough.
std::string TermPrinter::offset(const Index& at) {
  const auto is_of_rows = [&](int variable) {
    return variable == kernel_.slab || std::ranges::count(kernel_.stages, variable, &Stage::row) > 0;
  };
  Index narrow = at;
  std::erase_if(narrow.factors,
                [&](const auto& part) { return std::ranges::any_of(indices_[part.first].variables, is_of_rows); });
  if (indices_.largest(narrow) > kLargestInt) narrow = {};
  std::vector<std::string> parts;
  for (const auto& [id, factor] : at.factors) {
    if (narrow.factors.contains(id)) continue;
    parts.push_back(fmt::format(fmt::runtime(factor > kLargestUint ? "uint64_t({}) * {}" : "along({}, {})"), atom(id),
                                literal(factor)));
  }
  if (at.constant > narrow.constant) parts.push_back(std::to_string(at.constant) + "ul");
  if (narrow != Index()) parts.push_back(index(narrow));
  return sum_of(parts);
}

std::string TermPrinter::place(const Access& access, const Index& at) {
  return source_name(kernel_.buffers[access.buffer].name) + ", " + offset(at);
}

std::optional<Index> TermPrinter::as_one_access(const Access& access) {
  const Index first = indices_.substitute(access.offset, kernel_.lane, 0);
  for (int lane = 1; lane < kPack; ++lane) {
    if (indices_.substitute(access.offset, kernel_.lane, lane) != first + lane) return std::nullopt;
  }
  const Index from_word = first + kernel_.buffers[access.buffer].misalignment / size_of(access.type);
  return indices_.modulo(from_word, kPack) == Index() ? std::optional(first) : std::nullopt;
}

void TermPrinter::store(const Store& store, const std::string& condition) {
  const Access& to = store.to;
  const bool packs = indices_.variables_of(to.offset).contains(kernel_.lane);
  const std::optional<Index> first = packs ? as_one_access(to) : std::nullopt;
  const std::string value = first ? as_pack(store.value) : name(store.value);
  std::vector<std::string> calls;
  if (first) calls.push_back(fmt::format("store{}4({}, {});", suffix_of(to.type), place(to, *first), value));
  for (int lane = 0; !first && lane < (packs ? kPack : 1); ++lane) {
    calls.push_back(fmt::format("store{}({}, {}{});", suffix_of(to.type),
                                place(to, indices_.substitute(to.offset, kernel_.lane, lane)), value,
                                is_pack(store.value) ? std::string{'.', "xyzw"[lane]} : ""));
  }
  for (const std::string& call : calls) line(condition.empty() ? call : fmt::format("if ({}) {}", condition, call));
}

}  // namespace fusebench::codegen
