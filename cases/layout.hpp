#pragma once

#include <vector>

#include "cases/op.hpp"
#include "core/step.hpp"

namespace fusebench {

/// Unused bytes on each side of every buffer, which the checker poisons and watches.
constexpr int64_t kGuardBytes = 4096;
constexpr int64_t kBufferAlignment = 256;

/// Hands out room in one block of memory, with a guard band after each buffer and before the first.
class Arena {
 public:
  /// Moves a view that starts at or near offset 0 to room of its own.
  View place(View view);
  int64_t size() const { return end_; }

 private:
  int64_t end_ = kGuardBytes;
};

/// Where an op's tensors lie. An output's view covers only what the op writes.
struct Layout {
  Arena arena;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<View> reserved;  // the outputs whole, written or not
};

Parameter layout_parameter();

/// Follows the parameters `layout`, and `overlap`, which names an input to put the first output over.
Layout lay_out(const Signature& signature, const Params& params);

View written_part(const View& view, const TensorSpec& spec);

}  // namespace fusebench
