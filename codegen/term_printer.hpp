// Writes terms as statements, in what CUDA and GLSL have in common. Each is written once, in the outermost open block
// that asks for it.
#pragma once

#include <map>
#include <optional>

#include "codegen/kernel.hpp"

namespace fusebench::codegen {

class TermPrinter {
 public:
  TermPrinter(const Kernel& kernel, std::string unroll);

  std::string text() const;
  /// An upper estimate, for one thread.
  int64_t loop_iterations() const { return loop_iterations_; }

  void line(const std::string& text);
  /// A block that runs so many times, each time on other rows.
  void open(const std::string& header, int64_t passes = 1);
  /// A loop within a row. `header` is the whole `for`, of so many iterations.
  void open_loop(const std::string& header, int64_t iterations, bool unrolls);
  void close();
  /// Declares something before the innermost open loop, if there is one.
  void line_before_loop(const std::string& text);

  /// The variable now has a value, under this name.
  void define(int variable, const std::string& name);
  void define_term(int term, const std::string& name) { blocks_.back().terms[term] = name; }
  /// The term's statement will fill this array's element, which outlives the loop.
  void carry(int term, const std::string& element) { carried_[term] = element; }
  /// An identifier that is not yet taken.
  std::string fresh(const std::string& label);

  /// An expression for the term, after any statements that it needs.
  std::string name(int id);
  /// Makes sure that the term is worked out here, not where it is used.
  void settle(int term);
  std::string as_pack(int term);
  /// Writes as much of the term as the open loops allow, so that a new loop need not repeat it.
  void hoist(int term);
  void store(const Store& store, const std::string& condition);

  bool is_pack(int term) const { return kernel_.terms[term].variables.contains(kernel_.lane); }
  std::string type_of(int term) const;

  /// A call of one of the preludes' team functions, whose own loops count too.
  std::string across_team(const std::string& function, const std::string& operands);

  /// For those: how many threads share the row.
  int64_t team = 1;

 private:
  struct Block {
    std::map<int, std::string> terms = {};
    std::map<int, std::string> atoms = {};
    size_t first_line = 0;
    int64_t repeats = 1;
    bool is_loop = false;
  };

  const std::string* find(std::map<int, std::string> Block::*names, int id) const;
  void hoist(int term, std::set<int>& seen);
  std::string expression(int id);
  std::string serial_reduction(int id);
  std::string apply(int id);
  std::string atom(int id);
  std::string index(const Index& at);
  std::string offset(const Index& at);
  /// The offset of the first lane, if all four lie in one aligned word.
  std::optional<Index> as_one_access(const Access& access);
  std::string place(const Access& access, const Index& at);

  const Kernel& kernel_;
  IndexSpace indices_;
  std::string unroll_;
  std::vector<std::string> lines_;
  std::vector<Block> blocks_ = {Block()};
  std::vector<int> uses_;  // of each term
  std::map<int, std::string> carried_;
  std::map<std::string, int> uses_of_label_;
  int64_t loop_iterations_ = 0;
};

std::string literal(int64_t value);
std::string literal(float value);

}  // namespace fusebench::codegen
