// The two printers.
#pragma once

#include "codegen/schedule.hpp"

namespace fusebench::codegen {

struct Source {
  std::string text;
  int64_t threads;
  int64_t blocks;
  int64_t loop_iterations;  // an upper estimate for one thread
};

/// It includes nothing. The parameters are the kernel's buffers, its arguments, and the batch's size if that has a
/// name.
Source print_cuda(const Kernel& kernel, const Schedule& schedule);
std::string cuda_function_name(const Kernel& kernel);
const char* cuda_type_of(DType type);

/// It includes common.glsl, and asks for its operands as any shader does. `pragmas` follow that line.
Source print_glsl(const Kernel& kernel, const Schedule& schedule, const std::string& pragmas = {});
/// With common.glsl in place of its #include.
std::string self_contained(const std::string& glsl);

}  // namespace fusebench::codegen
