#include "core/step.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace fusebench {

const View* find_view(const std::vector<Operand>& operands, std::string_view name) {
  const auto found = std::ranges::find(operands, name, &Operand::name);
  return found == operands.end() ? nullptr : &found->view;
}

const View* Step::find(std::string_view name) const {
  const View* input = find_view(inputs, name);
  return input ? input : find_view(outputs, name);
}

const View& Step::operator[](std::string_view name) const {
  const View* view = find(name);
  if (!view) throw std::logic_error(kernel + " has no operand " + std::string(name));
  return *view;
}

View& Step::operator[](std::string_view name) { return const_cast<View&>(std::as_const(*this)[name]); }

bool Step::is_vectorizable(std::initializer_list<std::string_view> names) const {
  return std::ranges::all_of(names, [&](std::string_view name) { return !has(name) || find(name)->is_vectorizable(); });
}

Step Step::with_rank(int rank, std::initializer_list<std::string_view> names) const {
  Step result = *this;
  for (const std::string_view name : names) {
    if (has(name)) result[name] = result[name].with_rank(rank);
  }
  return result;
}

Step Step::shifted(int64_t bytes) const {
  Step result = *this;
  for (Operand& operand : result.inputs) operand.view.offset += bytes;
  for (Operand& operand : result.outputs) operand.view.offset += bytes;
  return result;
}

}  // namespace fusebench
