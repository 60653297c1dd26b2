#include "core/index.hpp"

#include <algorithm>
#include <numeric>

namespace fusebench {

using Kind = Atom::Kind;

Index Index::operator+(const Index& other) const {
  Index sum = *this;
  sum.constant += other.constant;
  for (const auto& [atom, factor] : other.factors) sum.factors[atom] += factor;
  return sum;
}

Index Index::operator*(int64_t factor) const {
  if (factor == 0) return {};
  Index multiple = *this;
  multiple.constant *= factor;
  for (auto& [atom, own] : multiple.factors) own *= factor;
  return multiple;
}

int IndexSpace::add_variable(int64_t size) {
  atoms_.push_back({.kind = Kind::variable, .size = size, .variables = {this->size()}});
  return this->size() - 1;
}

Index IndexSpace::of(int atom) const {
  Index index;
  if (atoms_[atom].size > 1) index.factors[atom] = 1;
  return index;
}

Index IndexSpace::data(int source, int64_t size, Variables variables) {
  return intern(
      {.kind = Kind::data, .size = size, .divisor = size, .source = source, .variables = std::move(variables)});
}

Index IndexSpace::intern(Atom atom) {
  const auto [place, is_new] = known_.try_emplace({atom.kind, atom.dividend, atom.divisor, atom.source}, size());
  if (is_new) atoms_.push_back(std::move(atom));
  return of(place->second);
}

int64_t IndexSpace::largest(const Index& index) const {
  int64_t sum = index.constant;
  for (const auto& [atom, factor] : index.factors) sum += factor * (atoms_[atom].size - 1);
  return sum;
}

Variables IndexSpace::variables_of(const Index& index) const {
  Variables all;
  for (const auto& [atom, factor] : index.factors)
    all.insert(atoms_[atom].variables.begin(), atoms_[atom].variables.end());
  return all;
}

const Atom* IndexSpace::lone_atom(const Index& index) const {
  const bool is_lone = index.constant == 0 && index.factors.size() == 1 && index.factors.begin()->second == 1;
  return is_lone ? &atoms_[index.factors.begin()->first] : nullptr;
}

IndexSpace::Split IndexSpace::split(const Index& index, int64_t unit) const {
  Split parts{unit, index.constant / unit, index.constant % unit};
  for (const auto& [atom, factor] : index.factors) {
    if (factor % unit == 0) {
      parts.units.factors[atom] = factor / unit;
    } else {
      parts.rest.factors[atom] = factor;
    }
  }
  return parts;
}

IndexSpace::Split IndexSpace::split_by_factor(const Index& index, int64_t divisor) const {
  std::set<int64_t, std::greater<>> factors;
  for (const auto& [atom, factor] : index.factors) factors.insert(factor);
  for (const int64_t factor : factors) {
    divisor = std::gcd(divisor, factor);
    if (Split parts = split(index, divisor); largest(parts.rest) < divisor) return parts;
  }
  return {1, index, {}};
}

Index IndexSpace::divide(const Index& index, int64_t divisor) {
  const auto [unit, whole, rest] = split(index, divisor);
  if (largest(rest) < divisor) return whole;
  if (const Split parts = split_by_factor(rest, divisor); parts.unit > 1)
    return whole + divide(parts.units, divisor / parts.unit);
  if (const Atom* atom = lone_atom(rest); atom && atom->kind == Kind::quotient)
    return whole + divide(Index(atom->dividend), atom->divisor * divisor);
  return whole + intern({Kind::quotient, largest(rest) / divisor + 1, rest, divisor, -1, variables_of(rest)});
}

Index IndexSpace::modulo(const Index& index, int64_t divisor) {
  Index rest = split(index, divisor).rest;
  if (largest(rest) < divisor) return rest;
  if (const Split parts = split_by_factor(rest, divisor); parts.unit > 1)
    return modulo(parts.units, divisor / parts.unit) * parts.unit + parts.rest;
  for (const auto& [atom, factor] : rest.factors) {
    if (atoms_[atom].kind != Kind::remainder || atoms_[atom].divisor * factor % divisor != 0) continue;
    Index unwrapped = rest + atoms_[atom].dividend * factor;
    unwrapped.factors.erase(atom);
    return modulo(unwrapped, divisor);
  }
  return intern({Kind::remainder, divisor, rest, divisor, -1, variables_of(rest)});
}

Index IndexSpace::substitute(const Index& index, int variable, int64_t value) {
  Index result = index.constant;
  for (const auto& [id, factor] : index.factors) {
    const Atom atom = atoms_[id];
    Index part = id == variable ? Index(value) : of(id);
    if (atom.variables.contains(variable) && (atom.kind == Kind::quotient || atom.kind == Kind::remainder)) {
      const Index dividend = substitute(atom.dividend, variable, value);
      part = atom.kind == Kind::quotient ? divide(dividend, atom.divisor) : modulo(dividend, atom.divisor);
    }
    result = result + part * factor;
  }
  return result;
}

/// n·(x / n) + x % n is x again.
Index IndexSpace::rejoin(Index index) {
  for (const auto& [id, factor] : index.factors) {
    const Atom atom = atoms_[id];
    if (atom.kind != Kind::remainder) continue;
    const Index wraps = divide(atom.dividend, atom.divisor) * (atom.divisor * factor);
    const auto is_present = [&](const auto& part) {
      return index.factors.contains(part.first) && index.factors.at(part.first) == part.second;
    };
    if (wraps.constant > index.constant || !std::ranges::all_of(wraps.factors, is_present)) continue;
    Index rest = index;
    rest.constant -= wraps.constant;
    rest.factors.erase(id);
    for (const auto& [other, its_factor] : wraps.factors) rest.factors.erase(other);
    return rejoin(rest + atom.dividend * factor);
  }
  return index;
}

Coordinates IndexSpace::unflatten(const Index& flat, const Dims& shape) {
  Coordinates at(shape.size());
  Index rest = flat;
  for (size_t axis = shape.size(); axis-- > 0;) {
    at[axis] = axis == 0 && shape[0] > 1 ? rest : modulo(rest, shape[axis]);
    rest = divide(rest, shape[axis]);
  }
  return at;
}

Index IndexSpace::offset_in(const View& view, const Coordinates& at) {
  Index offset = view.offset / size_of(view.type);
  for (int axis = 0; axis < view.rank(); ++axis) offset = offset + at[axis] * view.stride[axis];
  return rejoin(offset);
}

}  // namespace fusebench
