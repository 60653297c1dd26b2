#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/params.hpp"
#include "core/view.hpp"

namespace fusebench {

namespace codegen {
struct Kernel;
}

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
  bool on_host = false;    // the operands travel to the CPU and back
  bool is_result = false;  // its outputs are the op's, so a backend that fuses steps must still write them
  /// If set, this runs in place of the backend's own kernel of that name.
  std::shared_ptr<const codegen::Kernel> generated = {};

  // The rest matter only to a backend that builds a graph of its own from the steps.
  bool starts_call = false;     // it and those after it wait for all before, though they read none of their results
  bool is_view = false;         // a copy that is a view node there
  bool uses_allocator = false;  // that backend places the tensors itself, and copies the results to their views

  const View* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }
  const View& operator[](std::string_view name) const;
  View& operator[](std::string_view name);

  /// Whether every one of these operands that is present can be accessed 16 bytes at a time.
  bool is_vectorizable(std::initializer_list<std::string_view> names) const;
  /// The same call, with leading axes of 1 on those of these operands that are present.
  Step with_rank(int rank, std::initializer_list<std::string_view> names) const;
  /// The same call on memory `bytes` further on.
  Step shifted(int64_t bytes) const;
};

}  // namespace fusebench
