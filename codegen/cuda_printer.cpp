#include <fmt/format.h>

#include <algorithm>

#include "codegen/body.hpp"
#include "codegen/prelude.hpp"
#include "codegen/source.hpp"
#include "core/text.hpp"

namespace fusebench::codegen {
namespace {

std::string parameter_for(const Buffer& buffer) {
  const char* type = buffer.name == kWorkspace ? "void" : cuda_type_of(buffer.type);
  return fmt::format("{}{}* {}", buffer.is_written ? "" : "const ", type, source_name(buffer.name));
}

}  // namespace

const char* cuda_type_of(DType type) {
  return type == DType::f32 ? "float" : type == DType::i32 ? "int" : "unsigned short";
}

std::string cuda_function_name(const Kernel& kernel) { return source_name(kernel.name) + "kernel"; }

Source print_cuda(const Kernel& kernel, const Schedule& schedule) {
  std::vector<std::string> parameters;
  parameters.reserve(kernel.buffers.size() + kernel.arguments.size() + 1);
  for (const Buffer& buffer : kernel.buffers) parameters.push_back(parameter_for(buffer));
  for (const std::string& argument : kernel.arguments) parameters.push_back("float " + source_name(argument));
  if (!kernel.batch.name.empty()) parameters.push_back("uint " + source_name(kernel.batch.name));

  const Body body = print_body(kernel, schedule, {"#pragma unroll", "wait_for_previous_kernel();"});
  // Unless told that one block to an SM will do, the assembler saves registers by waiting for loads a few at a time.
  const char* blocks_per_sm = std::ranges::all_of(schedule.stages, &Schedule::Stage::loads_early) ? ", 1" : "";
  const std::string function = fmt::format(
      "// No pointer is __restrict__, which would let loads move above the wait.\n"
      "extern \"C\" __global__ void __launch_bounds__({}{})\n{}({}) {{\n  release_next_if_small();\n{}}}\n",
      schedule.threads, blocks_per_sm, cuda_function_name(kernel), fmt::join(parameters, ", "), body.text);
  const Language cuda{"codegen/prelude.cuh", "__device__ __forceinline__ ", {}};
  return {prelude_for(kernel, function, cuda) + describe(kernel, schedule) + function, schedule.threads,
          schedule.blocks(kernel), body.loop_iterations};
}

}  // namespace fusebench::codegen
