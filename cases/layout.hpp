#pragma once

#include <vector>

#include "cases/arena.hpp"
#include "cases/op.hpp"
#include "core/step.hpp"

namespace fusebench {

/// Where an op's tensors lie. An output's view covers only what the op writes.
struct Layout {
  Arena arena;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<View> reserved;  // the outputs whole, written or not
  bool is_repeatable = true;
};

Parameter layout_parameter();

/// Follows the parameters `layout`; `only`, which limits that to one tensor; and `overlap`, which names an input to put
/// the first output over. `page_bytes` is the arena's.
Layout lay_out(const Signature& signature, const Params& params, int64_t page_bytes = 0);

View written_part(const View& view, const TensorSpec& spec);

}  // namespace fusebench
