#include "codegen/body.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "codegen/term_printer.hpp"
#include "codegen/terms.hpp"
#include "core/arithmetic.hpp"
#include "core/text.hpp"

namespace fusebench::codegen {
namespace {

using Kind = Term::Kind;

std::string all_of(std::vector<std::string> conditions) {
  std::erase(conditions, "");
  return fmt::to_string(fmt::join(conditions, " && "));
}

/// One stage, for a row that is already chosen. Each round is a loop along each column that has work in it.
class RowPrinter {
 public:
  /// `has_row` is the condition for storing, if there is one.
  RowPrinter(const Kernel& kernel, const Stage& stage, const Schedule::Stage& schedule, std::string has_row,
             TermPrinter& out)
      : kernel_(kernel), stage_(stage), schedule_(schedule), has_row_(std::move(has_row)), out_(out) {
    out.team = schedule.team;
    for (const Store& store : stage.stores) {
      const std::vector<int> needs = needs_of(store);
      int round = 1;
      for (const int term : needs) round = std::max(round, kernel.terms[term].round);
      work_[{round, store.column}].stores.push_back(&store);
      for (const int term : needs) note_use(term, round);
    }
  }

  void print() {
    for (const auto& [variable, column] : stage_.columns) {
      if (turns_of(column) == 1) choose_pack(variable, "member");
    }
    for (const auto& [when, work] : work_) {
      if (when.second < 0) {
        for (const int term : work.early) out_.settle(term);
      } else {
        print_loop(when.second, work);
      }
    }
  }

 private:
  struct Work {
    std::set<int> early;  // worked out now, for a later round
    std::set<int> reductions;
    std::vector<const Store*> stores;
  };

  std::vector<int> needs_of(const Store& store) const {
    std::vector<int> needs = sources_of(store.to.offset, kernel_.indices);
    needs.push_back(store.value);
    if (store.rank >= 0) needs.push_back(store.rank);
    return needs;
  }

  int64_t turns_of(const Column& column) const { return ceil_div(column.packs, schedule_.team); }
  bool is_held(const Column& column) const { return turns_of(column) * column.width <= kMostHeldElements; }

  /// The column that a term runs along; −1 for none, and empty inside a thread's own loop.
  std::optional<int> column_of(const Term& term) const {
    int found = -1;
    for (const int variable : term.variables) {
      if (stage_.columns.contains(variable)) {
        found = variable;
      } else if (variable != stage_.row && variable != kernel_.slab && variable != kernel_.lane) {
        return std::nullopt;
      }
    }
    return found;
  }

  void note_use(int id, int round) {
    const Term& term = kernel_.terms[id];
    const bool is_shared_reduction =
        (term.kind == Kind::sum || term.kind == Kind::max) && stage_.columns.contains(term.variable);
    const std::optional<int> column = column_of(term);
    const bool is_streamed = term.variables.contains(stage_.row) || term.variables.contains(kernel_.slab);
    if (!is_shared_reduction && column && term.round < round && (is_streamed || schedule_.loads_early) &&
        term.kind != Kind::constant && term.kind != Kind::argument &&
        (*column < 0 || is_held(stage_.columns.at(*column))))
      work_[{term.round, *column}].early.insert(id);
    if (!seen_.insert(id).second) return;
    if (is_shared_reduction) work_[{term.round - 1, term.variable}].reductions.insert(id);
    for (const int operand : term.operands) note_use(operand, term.round - is_shared_reduction);
  }

  /// Threads past the row's end take its last pack again, so that no load has a condition.
  void choose_pack(int variable, const std::string& place) {
    const int64_t packs = stage_.columns.at(variable).packs;
    const bool overshoots = packs % schedule_.team != 0;
    std::string pack = packs > 1 ? place : "0";
    if (packs > 1 && (overshoots || packs > schedule_.team)) {
      pack = out_.fresh("pack");
      out_.line(
          fmt::format("const uint {} = {};", pack, overshoots ? fmt::format("min({}, {}u)", place, packs - 1) : place));
    }
    out_.define(variable, pack);
    has_pack_[variable] = overshoots ? fmt::format("{} < {}", place, literal(packs)) : "";
  }

  void print_loop(int variable, const Work& work) {
    const Column& column = stage_.columns.at(variable);
    const int64_t turns = turns_of(column);
    std::vector<int> needs(work.early.begin(), work.early.end());
    for (const int reduction : work.reductions) needs.push_back(kernel_.terms[reduction].operands[0]);
    for (const Store* store : work.stores) std::ranges::copy(needs_of(*store), std::back_inserter(needs));
    for (const int term : needs) out_.hoist(term);

    std::map<int, std::string> partials;
    for (const int reduction : work.reductions) {
      const bool is_sum = kernel_.terms[reduction].kind == Kind::sum;
      partials[reduction] = out_.fresh(is_sum ? "partial_sum" : "partial_max");
      out_.line(fmt::format("float {} = {};", partials[reduction], literal(is_sum ? 0.0F : -INFINITY)));
    }
    if (turns > 1) open_turns(variable, work);
    for (const int term : work.early) out_.settle(term);
    for (const int term : needs) out_.name(term);
    for (const auto& [reduction, partial] : partials) accumulate(kernel_.terms[reduction], column, partial);
    for (const Store* store : work.stores) {
      const std::string is_kept = store->rank < 0 ? "" : fmt::format("{} < {}", out_.name(store->rank), store->ranks);
      out_.store(*store, all_of({has_row_, has_pack_[variable], is_kept}));
    }
    if (turns > 1) out_.close();

    for (const auto& [reduction, partial] : partials) {
      const Term& term = kernel_.terms[reduction];
      const std::string function = term.kind == Kind::sum ? "sum" : "max";
      const std::string name = out_.fresh(term.label.empty() ? "row_" + function : term.label);
      out_.line(fmt::format("const float {} = {};", name, out_.across_team(function, partial)));
      out_.define_term(reduction, name);
    }
  }

  void open_turns(int variable, const Work& work) {
    const Column& column = stage_.columns.at(variable);
    for (const int term : work.early) {
      const std::string array = out_.fresh(kernel_.terms[term].label);
      out_.line(fmt::format("{} {}[{}];", out_.type_of(term), array, turns_of(column)));
      out_.carry(term, array + "[turn]");
    }
    out_.open_loop(fmt::format("for (uint turn = 0; turn < {}; ++turn)", turns_of(column)), turns_of(column),
                   is_held(column));
    choose_pack(variable, fmt::format("turn * {} + member", schedule_.team));
  }

  void accumulate(const Term& reduction, const Column& column, const std::string& partial) {
    const bool is_sum = reduction.kind == Kind::sum;
    const int body = reduction.operands[0];
    const std::string own =
        column.width > 1 ? fmt::format("pack_{}({})", is_sum ? "sum" : "max", out_.as_pack(body)) : out_.name(body);
    const std::string update = fmt::format(fmt::runtime(is_sum ? "{0} += {1};" : "{0} = max({0}, {1});"), partial, own);
    const std::string& condition = has_pack_[reduction.variable];
    out_.line(condition.empty() ? update : fmt::format("if ({}) {}", condition, update));
  }

  const Kernel& kernel_;
  const Stage& stage_;
  const Schedule::Stage& schedule_;
  std::string has_row_;
  TermPrinter& out_;
  std::map<std::pair<int, int>, Work> work_;  // by round and column
  std::set<int> seen_;
  std::map<int, std::string> has_pack_;
};

std::string describe_stage(const Stage& stage, int64_t team) {
  const Column& column = stage.columns.at(stage.stores.front().column);
  const int64_t elements = column.packs * column.width;
  if (team > 1) return fmt::format("{} threads share a row{}.", team, column.width > 1 ? ", in packs of 4" : "");
  return elements > 1 ? fmt::format("A thread takes a `row` of {} consecutive elements.", elements)
                      : "A thread takes one element as its `row`.";
}

void print_heading(const Kernel& kernel, const Schedule& schedule, size_t index, TermPrinter& out) {
  if (kernel.stages.size() == 1) return;
  out.line("");
  out.line(
      fmt::format("// Stage {}. {}", index + 1, describe_stage(kernel.stages[index], schedule.stages[index].team)));
}

/// `first` is the block's first row, or empty for row 0. A team without a row still takes part in the barriers, on
/// row 0.
void print_stage(const Kernel& kernel, const Schedule& schedule, size_t index, const std::string& first,
                 const std::string& rows, const std::string& wait, TermPrinter& out) {
  const Stage& stage = kernel.stages[index];
  const int64_t team = schedule.stages[index].team;
  const bool is_block = team == schedule.threads;
  const std::string in_block = team > 1 ? fmt::format("thread / {}", team) : "thread";
  const std::string own = is_block ? first : first.empty() ? in_block : first + " + " + in_block;
  const bool may_leave = kernel.slabs == 0 && (is_block || !stage.reduces_columns);
  const bool may_lack_row = kernel.slabs > 0 ? stage.rows % schedule.rows_per_block(index) != 0 : !may_leave;
  const bool names_row = stage.rows > 1;  // no index has a variable with one value
  if (kernel.slabs == 0 && !may_leave) out.line(fmt::format("if ({} >= {}) return;", first, rows));
  if (may_lack_row) out.line(fmt::format("const bool has_row = {} < {};", own, rows));
  if (names_row) out.line(fmt::format("const uint row = {};", may_lack_row ? "has_row ? " + own + " : 0" : own));
  if (may_leave) out.line(fmt::format("if ({} >= {}) return;", names_row ? "row" : own, rows));
  if (std::ranges::any_of(stage.columns, [&](const auto& column) { return team > 1 || column.second.packs > 1; }))
    out.line(is_block ? "const uint member = thread;" : fmt::format("const uint member = thread % {};", team));
  if (!wait.empty()) out.line(wait);
  out.define(stage.row, names_row ? "row" : "0");
  RowPrinter(kernel, stage, schedule.stages[index], may_lack_row ? "has_row" : "", out).print();
}

void print_in_order(const Kernel& kernel, const Schedule& schedule, const std::string& wait, TermPrinter& out) {
  out.line("const uint slab = group_index();");
  out.line(fmt::format("if (slab >= {}) return;",
                       count_in_batches(kernel.slabs, kernel.batch, source_name(kernel.batch.name))));
  if (!wait.empty()) out.line(wait);
  out.define(kernel.slab, "slab");
  for (size_t index = 0; index < kernel.stages.size(); ++index) {
    const int64_t rows = kernel.stages[index].rows, step = schedule.rows_per_block(index);
    if (index > 0) out.line("stage_barrier();");
    print_heading(kernel, schedule, index, out);
    const bool loops = rows > step;
    out.open(loops ? fmt::format("for (uint first = 0; first < {}; first += {})", literal(rows), step) : "",
             ceil_div(rows, step));
    print_stage(kernel, schedule, index, loops ? "first" : "", literal(rows), "", out);
    out.close();
  }
}

void print_side_by_side(const Kernel& kernel, const Schedule& schedule, const std::string& wait, TermPrinter& out) {
  out.line(kernel.stages.size() > 1 ? "uint block = group_index();" : "const uint block = group_index();");
  for (size_t index = 0; index < kernel.stages.size(); ++index) {
    const std::string rows = count_in_batches(kernel.stages[index].rows, kernel.batch, source_name(kernel.batch.name));
    const int64_t step = schedule.rows_per_block(index);
    const std::string blocks = step == 1 ? rows : fmt::format("({} + {}) / {}", rows, step - 1, step);
    const bool is_last = index + 1 == kernel.stages.size();
    print_heading(kernel, schedule, index, out);
    if (!is_last) out.open(fmt::format("if (block < {})", blocks));
    print_stage(kernel, schedule, index, step == 1 ? "block" : fmt::format("block * {}", step), rows, wait, out);
    if (is_last) return;
    out.line("return;");
    out.close();
    out.line(fmt::format("block -= {};", blocks));
  }
}

}  // namespace

std::string count_in_batches(int64_t count, const Batch& batch, const std::string& name) {
  if (batch.name.empty() || count % batch.size != 0) return literal(count);
  return count == batch.size ? name : name + " * " + literal(count / batch.size);
}

Body print_body(const Kernel& kernel, const Schedule& schedule, const Dialect& dialect) {
  TermPrinter out(kernel, dialect.unroll);
  out.line("const uint thread = thread_index();");
  if (std::ranges::any_of(kernel.stages, &Stage::reduces_columns)) out.line("uint phase = 0;");
  (kernel.slabs > 0 ? print_in_order : print_side_by_side)(kernel, schedule, dialect.wait, out);
  return {out.text(), out.loop_iterations()};
}

std::string describe(const Kernel& kernel, const Schedule& schedule) {
  std::string text = fmt::format("// A block has {} threads.\n", schedule.threads);
  if (kernel.slabs > 0)
    text += "// It takes one slab of the leading axes through each stage in turn, with a barrier between them.\n";
  if (kernel.stages.size() == 1)
    text += fmt::format("// {}\n", describe_stage(kernel.stages[0], schedule.stages[0].team));
  return text;
}

}  // namespace fusebench::codegen
