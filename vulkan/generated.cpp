#include "vulkan/generated.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

#include "codegen/compile_cache.hpp"
#include "core/errors.hpp"
#include "vulkan/glslc.hpp"

namespace fusebench::vulkan {
namespace {

constexpr const char* kTarget = "spv";

std::string compile_text(const std::string& source) {
  // It has no name to clean up, and glslc inherits it.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  if (!file || std::fputs(source.c_str(), file.get()) < 0 || std::fflush(file.get()) != 0)
    throw DeviceError("a generated shader could not be written to a temporary file");
  try {
    return compile_file(fmt::format("/proc/self/fd/{}", fileno(file.get())), {});
  } catch (const UsageError& cause) {
    throw DeviceError(fmt::format("glslc refused a generated shader: {}", cause.what()));
  }
}

}  // namespace

Dispatch GeneratedShaders::plan(const Step& step, const Gpu& gpu) {
  Dispatch dispatch = planned_.of(step.generated, [&](const codegen::Kernel& kernel) {
    const codegen::Source source =
        codegen::print_glsl(kernel, codegen::Schedule(kernel, std::min<int64_t>(gpu.max_threads, 1024)));
    if (source.threads % gpu.subgroup_size != 0) throw Refusal("generated shaders need subgroups of at most 64");
    const std::string text = codegen::self_contained(source.text);
    if (!shader_of_source_.contains(text) && !codegen::CacheEntry(kTarget, text).read() && !has_glslc())
      throw MissingCompiler("a generated shader needs glslc; install it, or set VULKAN_SDK");
    const auto& [kept, shader] =
        *shader_of_source_.try_emplace(text, fmt::format("the generated shader {}", shader_of_source_.size())).first;
    source_of_shader_[shader] = &kept;
    return Dispatch{
        shader, {}, source.blocks, source.threads, {{kernel.batch.name, kernel.batch.size}}, source.loop_iterations};
  });
  dispatch.step = step;
  return dispatch;
}

Spirv GeneratedShaders::compile(const std::string& shader) const {
  const std::string& source = *source_of_shader_.at(shader);
  const codegen::CacheEntry entry(kTarget, source);
  std::optional<std::string> binary = entry.read();
  if (!binary) entry.write(*(binary = compile_text(source)));
  return spirv_from(*binary);
}

}  // namespace fusebench::vulkan
