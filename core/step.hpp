#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/params.hpp"
#include "core/view.hpp"

namespace fusebench {

struct Operand {
  std::string name;
  View view;
};

/// Null if there is none of that name.
const View* find_view(const std::vector<Operand>& operands, std::string_view name);

/// One kernel call. Sizes come from the views; an optional operand is simply left out.
struct Step {
  std::string kernel;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  Params scalars = {};
  bool on_host = false;  // the operands travel to the CPU and back

  const View* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }
  const View& operator[](std::string_view name) const;
  View& operator[](std::string_view name);

  /// Whether every one of these operands that is present can be accessed 16 bytes at a time.
  bool is_vectorizable(std::initializer_list<std::string_view> names) const;
  /// The same call on memory `bytes` further on.
  Step shifted(int64_t bytes) const;
};

}  // namespace fusebench
