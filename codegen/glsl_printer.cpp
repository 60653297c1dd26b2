#include <fmt/format.h>

#include "codegen/body.hpp"
#include "codegen/prelude.hpp"
#include "codegen/source.hpp"
#include "core/registry.hpp"
#include "core/text.hpp"

namespace fusebench::codegen {
namespace {

constexpr std::string_view kInclude = "#include \"common.glsl\"\n";
/// All that every device offers.
constexpr size_t kPushConstantBytes = 128;
constexpr int kFirstConstantId = 10;

std::string pushed_interface(const Kernel& kernel) {
  std::string text;
  for (const Buffer& buffer : kernel.buffers) text += fmt::format("  uint64_t {};\n", source_name(buffer.name));
  for (const std::string& argument : kernel.arguments) text += fmt::format("  float {};\n", source_name(argument));
  if (!kernel.batch.name.empty()) text += fmt::format("  uint {};\n", source_name(kernel.batch.name));
  return "layout(push_constant) uniform Args {\n" + text + "};\n\n";
}

/// For more than the push constants hold: one address, and the rest as specialisation constants.
std::string specialised_interface(const Kernel& kernel) {
  std::string text = "layout(push_constant) uniform Args { uint64_t memory; };\n";
  int id = kFirstConstantId;
  const auto declare = [&](const char* type, const std::string& name) {
    text += fmt::format("layout(constant_id = {}) const {} {} = 0;\n", id++, type, name);
  };
  for (const Buffer& buffer : kernel.buffers) {
    const std::string name = source_name(buffer.name);
    declare("uint", name + "low");
    declare("uint", name + "high");
    text += fmt::format("#define {0} (memory + packUint2x32(uvec2({0}low, {0}high)))\n", name);
  }
  for (const std::string& argument : kernel.arguments) declare("float", source_name(argument));
  if (!kernel.batch.name.empty()) declare("uint", source_name(kernel.batch.name));
  return text + "\n";
}

}  // namespace

Source print_glsl(const Kernel& kernel, const Schedule& schedule, const std::string& pragmas) {
  const Body body = print_body(kernel, schedule, {"[[unroll]]"});
  const bool fits = 8 * kernel.buffers.size() + 4 * (kernel.arguments.size() + 1) <= kPushConstantBytes;
  const Language glsl{"codegen/prelude.glsl", "", {"abs", "inversesqrt", "log", "max", "min", "sqrt"}};
  const std::string text =
      fmt::format("#version 460\n{}{}{}{}\n{}{}void main() {{\n{}}}\n", describe(kernel, schedule),
                  kernel.slabs > 0 ? "#define buffer coherent buffer  // a stage reads what other threads wrote\n" : "",
                  kInclude, pragmas, fits ? pushed_interface(kernel) : specialised_interface(kernel),
                  prelude_for(kernel, body.text, glsl), body.text);
  return {text, schedule.threads, schedule.blocks(kernel), body.loop_iterations};
}

std::string self_contained(const std::string& glsl) {
  return std::string(glsl).replace(glsl.find(kInclude), kInclude.size(),
                                   registry<EmbeddedFile>().at("vulkan/shaders/common.glsl").text);
}

}  // namespace fusebench::codegen
