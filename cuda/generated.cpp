#include "cuda/generated.hpp"

#include <fmt/format.h>

#include <bit>

#include "core/errors.hpp"
#include "cuda/nvrtc.hpp"

namespace fusebench::cuda {
namespace {

void require(CUresult status, std::string_view action) {
  if (status != CUDA_SUCCESS)
    throw DeviceError(fmt::format("CUDA could not {}: error {}", action, static_cast<int>(status)));
}

/// Each parameter in the low bytes of a word.
std::vector<uint64_t> parameters_of(const Step& step, std::byte* base) {
  const codegen::Kernel& kernel = *step.generated;
  std::vector<uint64_t> words;
  words.reserve(kernel.buffers.size() + kernel.arguments.size() + 1);
  for (const codegen::Buffer& buffer : kernel.buffers)
    words.push_back(std::bit_cast<uint64_t>(base + step[buffer.name].offset));
  for (const std::string& name : kernel.arguments) words.push_back(std::bit_cast<uint32_t>(step.scalars.real(name)));
  words.push_back(kernel.batch.size);
  return words;
}

}  // namespace

CUfunction GeneratedKernels::load(const codegen::Kernel& kernel, const std::string& source) {
  CUfunction& function = loaded_[source];
  if (function) return function;
  CUmodule module = nullptr;
  require(FUSEBENCH_DRIVER(cuModuleLoadData)(&module, compile(source, architecture_).data()),
          "load a generated kernel");
  require(FUSEBENCH_DRIVER(cuModuleGetFunction)(&function, module, codegen::cuda_function_name(kernel).c_str()),
          "find a generated kernel");
  return function;
}

void GeneratedKernels::plan(const Step& step, Plan& plan) {
  Printed& printed = printed_.of(step.generated, [&](const codegen::Kernel& kernel) {
    Printed fresh{codegen::print_cuda(kernel, codegen::Schedule(kernel))};
    if (!loaded_.contains(fresh.source.text)) require_compiler(fresh.source.text, architecture_);
    return fresh;
  });
  require_launchable(printed.source.blocks);
  if (!plan.base) return;
  if (!printed.function) printed.function = load(*step.generated, printed.source.text);

  static const auto launch = FUSEBENCH_DRIVER(cuLaunchKernelEx);
  CUlaunchConfig config{};
  config.gridDimX = printed.source.blocks;
  config.blockDimX = printed.source.threads;
  config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1;
  const auto words = std::make_shared<std::vector<uint64_t>>(parameters_of(step, plan.base));
  std::vector<void*> pointers;
  pointers.reserve(words->size());
  for (uint64_t& word : *words) pointers.push_back(&word);
  plan.launches.emplace_back(
      [function = printed.function, config, words, pointers](cudaStream_t stream, bool pdl) mutable {
        CUlaunchAttribute early_start{};
        early_start.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        early_start.value.programmaticStreamSerializationAllowed = 1;
        config.hStream = stream;
        config.attrs = &early_start;
        config.numAttrs = pdl ? 1 : 0;
        require(launch(&config, function, pointers.data(), nullptr), "launch a generated kernel");
      });
}

}  // namespace fusebench::cuda
