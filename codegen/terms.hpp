#pragma once

#include <tuple>

#include "codegen/kernel.hpp"

namespace fusebench::codegen {

/// Adds terms to a kernel. Equal ones are shared.
class Terms {
 public:
  explicit Terms(Kernel& kernel) : kernel_(kernel) {}

  const Term& operator[](int term) const { return kernel_.terms[term]; }

  int constant(double value);
  int argument(const std::string& name);
  int position(const Index& index);
  int load(const Access& from);
  /// An operator, or a function of the preludes.
  int apply(const std::string& function, std::vector<int> operands);
  int converted(int term, DType type);
  /// `column` is the stage's entry for that variable, if it has one.
  int reduce(Term::Kind kind, int variable, const Column* column, int body);
  int rank(int variable, std::vector<int> operands, const Index& position);
  /// An integer term as a coordinate.
  Index as_index(int term, int64_t size);
  void name_unnamed(int term, const std::string& label);

  /// Integers come one at a time, so a stage with such a term cannot take packs.
  bool has_packed_integer() const { return has_packed_integer_; }

 private:
  int add(Term term, const Variables& bound = {});
  void depend_on(const Index& index, Term& term) const;

  Kernel& kernel_;
  std::map<std::tuple<Term::Kind, std::string, std::vector<int>, int, int, DType, Index, Index, uint32_t>, int> known_;
  bool has_packed_integer_ = false;
};

/// The terms that an index reads.
std::vector<int> sources_of(const Index& index, const IndexSpace& space);

}  // namespace fusebench::codegen
