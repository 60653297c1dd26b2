#include "reference/cpu/interpreter.hpp"

#include <algorithm>
#include <numeric>

#include "codegen/kernel.hpp"
#include "core/kernels/host_math.hpp"
#include "core/parallel.hpp"

namespace fusebench::cpu {
namespace {

using namespace codegen;
using Kind = Term::Kind;

/// Doubles hold both floats and integers exactly.
using Function = double (*)(double a, double b, double c);

template <int Op>
double mapped(double a, double b, double /*c*/) {
  return host_math::map_value(Op, static_cast<float>(a), static_cast<float>(b), 0, 0);
}

Function function_named(const std::string& name) {
  using namespace host_math;
  static const std::map<std::string, Function> functions = {
      {"+", mapped<op_add>},
      {"-", mapped<op_sub>},
      {"*", mapped<op_mul>},
      {"divide", mapped<op_div>},
      {"neg", mapped<op_neg>},
      {"abs", mapped<op_abs>},
      {"sgn", mapped<op_sgn>},
      {"sqr", mapped<op_sqr>},
      {"sqrt", mapped<op_sqrt>},
      {"fast_exp", mapped<op_exp>},
      {"log", mapped<op_log>},
      {"sine", mapped<op_sin>},
      {"cosine", mapped<op_cos>},
      {"sigmoid", mapped<op_sigmoid>},
      {"silu", mapped<op_silu>},
      {"soft_plus", mapped<op_softplus>},
      {"bounded_tanh", mapped<op_tanh>},
      {"relu", mapped<op_relu>},
      {"gelu", mapped<op_gelu>},
      {"gelu_erf", mapped<op_gelu_erf>},
      {"swiglu", mapped<op_silu_gate>},
      {"geglu", mapped<op_geglu>},
      {"reglu", mapped<op_reglu>},
      {"max", [](double a, double b, double) { return std::max(a, b); }},
      {"min", [](double a, double b, double) { return std::min(a, b); }},
      {"inversesqrt", [](double a, double, double) -> double { return 1 / std::sqrt(static_cast<float>(a)); }},
      {"choose", [](double flag, double a, double b) { return flag == 0 ? a : b; }},
      {"int", [](double a, double, double) { return std::abs(a) < 0x1p31 ? std::trunc(a) : 0; }},
      {"float", [](double a, double, double) -> double { return static_cast<float>(a); }},
      {"round_to_half",
       [](double a, double, double) -> double { return half_to_float(float_to_half(static_cast<float>(a))); }}};
  return functions.at(name);
}

/// One thread's view of a stage. A term keeps its value until one of its variables changes.
class Interpreter {
 public:
  Interpreter(const Step& step, const Stage& stage, std::byte* base)
      : step_(step),
        kernel_(*step.generated),
        stage_(stage),
        variables_(kernel_.indices.size()),
        terms_(kernel_.terms.size()) {
    for (const Buffer& buffer : kernel_.buffers) buffers_.push_back(base + step[buffer.name].offset);
  }

  void run_row(int64_t row) {
    if (kernel_.slabs > 0) set(kernel_.slab, row / stage_.rows);
    set(stage_.row, row % stage_.rows);
    for (const Store& store : stage_.stores) {
      loop(store.column, [&](int64_t /*element*/) {
        if (store.rank < 0 || value(store.rank) < static_cast<double>(store.ranks))
          store_value(store.to.type, address(store.to), value(store.value));
      });
    }
  }

 private:
  struct Variable {
    int64_t value = 0;
    int64_t changed_at = 0;
  };

  struct Known {
    double value = 0;
    int64_t since = -1;
    Function function = nullptr;
    std::vector<int> variables;
    std::vector<double> table;  // of a prefix sum or a rank, for each place in the row
    int64_t table_since = -1;
  };

  void set(int variable, int64_t value) { variables_[variable] = {value, ++clock_}; }

  /// Calls `body(element)` for each value of the variable, and for a column each of its lanes too.
  template <class Body>
  void loop(int variable, const Body& body) {
    const int64_t outer = variables_[variable].value, outer_lane = variables_[kernel_.lane].value;
    const int width = stage_.columns.contains(variable) ? stage_.columns.at(variable).width : 1;
    for (int64_t pack = 0; pack < kernel_.indices[variable].size; ++pack) {
      set(variable, pack);
      for (int lane = 0; lane < width; ++lane) {
        if (width > 1) set(kernel_.lane, lane);
        body(pack * width + lane);
      }
    }
    set(variable, outer);
    if (width > 1) set(kernel_.lane, outer_lane);
  }

  int64_t index(const Index& at) {
    int64_t sum = at.constant;
    for (const auto& [id, factor] : at.factors) {
      const Atom& atom = kernel_.indices[id];
      sum += factor * (atom.kind == Atom::Kind::variable   ? variables_[id].value
                       : atom.kind == Atom::Kind::data     ? static_cast<int64_t>(value(atom.source))
                       : atom.kind == Atom::Kind::quotient ? index(atom.dividend) / atom.divisor
                                                           : index(atom.dividend) % atom.divisor);
    }
    return sum;
  }

  std::byte* address(const Access& access) {
    return buffers_[access.buffer] + index(access.offset) * size_of(access.type);
  }

  double value(int id) {
    Known& known = terms_[id];
    const Term& term = kernel_.terms[id];
    if (known.since < 0) {
      known.variables.assign(term.variables.begin(), term.variables.end());
      if (term.kind == Kind::apply) known.function = function_named(term.name);
    } else if (std::ranges::all_of(known.variables,
                                   [&](int variable) { return variables_[variable].changed_at <= known.since; })) {
      return known.value;
    }
    known.value = compute(term, known);
    known.since = clock_;
    return known.value;
  }

  double compute(const Term& term, Known& known) {
    const auto operand = [&](size_t place) { return place < term.operands.size() ? value(term.operands[place]) : 0; };
    switch (term.kind) {
      case Kind::constant: return term.value;
      case Kind::argument: return step_.scalars.real(term.name);
      case Kind::position: return static_cast<double>(index(term.position));
      case Kind::load: return load_value(term.access.type, address(term.access));
      case Kind::apply: return known.function(operand(0), operand(1), operand(2));
      case Kind::prefix_sum: return table_of(term, known)[variables_[term.variable].value];
      case Kind::rank: return table_of(term, known)[index(term.position)];
      default: break;
    }
    double result = term.kind == Kind::sum ? 0 : -HUGE_VAL;
    loop(term.variable,
         [&](int64_t) { result = term.kind == Kind::sum ? result + operand(0) : std::max(result, operand(0)); });
    return static_cast<float>(result);
  }

  const std::vector<double>& table_of(const Term& term, Known& known) {
    if (known.table_since >= variables_[stage_.row].changed_at) return known.table;
    known.table.resize(kernel_.indices[term.variable].size);
    if (term.kind == Kind::prefix_sum) {
      double sum = 0;
      loop(term.variable,
           [&](int64_t place) { known.table[place] = static_cast<float>(sum += value(term.operands[0])); });
    } else {
      std::vector<std::tuple<double, double, int64_t>> order;
      loop(term.variable, [&](int64_t place) {
        const double score = value(term.operands[0]);
        order.emplace_back(std::isnan(score) ? HUGE_VAL : -score, value(term.operands[1]), place);
      });
      std::ranges::sort(order);
      for (size_t rank = 0; rank < order.size(); ++rank)
        known.table[std::get<2>(order[rank])] = static_cast<double>(rank);
    }
    known.table_since = clock_;
    return known.table;
  }

  const Step& step_;
  const Kernel& kernel_;
  const Stage& stage_;
  std::vector<std::byte*> buffers_;
  std::vector<Variable> variables_;
  std::vector<Known> terms_;
  int64_t clock_ = 0;
};

}  // namespace

void interpret(const Step& step, std::byte* base) {
  constexpr int64_t kCostPerElement = 4;
  for (const Stage& stage : step.generated->stages) {
    int64_t elements = 0;
    for (const auto& [variable, column] : stage.columns) elements += column.packs * column.width;
    parallel_pieces(stage.rows * std::max<int64_t>(step.generated->slabs, 1), kCostPerElement * elements,
                    [&](int64_t begin, int64_t end) {
                      Interpreter interpreter(step, stage, base);
                      for (int64_t row = begin; row < end; ++row) interpreter.run_row(row);
                    });
  }
}

}  // namespace fusebench::cpu
