// A kernel's statements, which are the same in CUDA and GLSL. The preludes make up for the differences.
#pragma once

#include "codegen/schedule.hpp"

namespace fusebench::codegen {

struct Body {
  std::string text;
  int64_t loop_iterations;  // an upper estimate for one thread
};

/// The lines in which the languages differ.
struct Dialect {
  std::string unroll;     // asks the compiler to unroll the next loop
  std::string wait = {};  // if any: comes once a thread knows its row, before it touches memory
};

Body print_body(const Kernel& kernel, const Schedule& schedule, const Dialect& dialect);

/// Who owns which data, as comment lines. Where there are several stages, the body says so for each.
std::string describe(const Kernel& kernel, const Schedule& schedule);

/// So many rows, in terms of the batch's size where they are a multiple of it. `name` is that argument's.
std::string count_in_batches(int64_t count, const Batch& batch, const std::string& name);

}  // namespace fusebench::codegen
