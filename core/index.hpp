// Integer arithmetic on coordinates, simplified as it is built. A chain's views cost a kernel nothing because of it.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "core/view.hpp"

namespace fusebench {

/// A constant, plus multiples of atoms. Nothing in it is negative.
struct Index {
  std::map<int, int64_t> factors;  // by atom
  int64_t constant = 0;

  Index(int64_t value = 0) : constant(value) {}

  Index operator+(const Index& other) const;
  Index operator*(int64_t factor) const;
  bool is_constant() const { return factors.empty(); }
  bool operator==(const Index&) const = default;
  bool operator<(const Index& other) const {
    return std::tie(constant, factors) < std::tie(other.constant, other.factors);
  }
};

using Coordinates = std::vector<Index>;
using Variables = std::set<int>;

inline Coordinates with_last(Coordinates at, const Index& last) {
  at.back() = last;
  return at;
}

/// A number from 0 to size − 1 that is no sum of others.
struct Atom {
  enum class Kind { variable, quotient, remainder, data };

  Kind kind;
  int64_t size;
  Index dividend = {};
  int64_t divisor = 0;
  int source = -1;  // of `data`: whatever its owner finds the number by
  Variables variables = {};
};

/// Owns the atoms. Equal expressions get the same one.
class IndexSpace {
 public:
  int add_variable(int64_t size);
  /// A variable that can only be 0 is that constant.
  Index of(int atom) const;
  /// A number that is read from memory, at a place that depends on these variables.
  Index data(int source, int64_t size, Variables variables);

  Index divide(const Index& index, int64_t divisor);
  Index modulo(const Index& index, int64_t divisor);
  Index substitute(const Index& index, int variable, int64_t value);

  Coordinates unflatten(const Index& flat, const Dims& shape);
  /// In elements, from the start of the view's memory.
  Index offset_in(const View& view, const Coordinates& at);

  const Atom& operator[](int atom) const { return atoms_[atom]; }
  int size() const { return static_cast<int>(atoms_.size()); }
  int64_t largest(const Index& index) const;
  Variables variables_of(const Index& index) const;

 private:
  struct Split {
    int64_t unit;
    Index units;
    Index rest;
  };

  Split split(const Index& index, int64_t unit) const;
  /// By the largest proper factor of `divisor` that leaves a rest below itself; `unit` is 1 if there is none.
  Split split_by_factor(const Index& index, int64_t divisor) const;
  const Atom* lone_atom(const Index& index) const;
  Index intern(Atom atom);
  Index rejoin(Index index);

  std::vector<Atom> atoms_;
  std::map<std::tuple<Atom::Kind, Index, int64_t, int>, int> known_;
};

}  // namespace fusebench
