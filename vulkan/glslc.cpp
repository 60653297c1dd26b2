#include "vulkan/glslc.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <cstring>

#include "core/errors.hpp"
#include "core/process.hpp"
#include "core/text.hpp"

namespace fusebench::vulkan {
namespace {

namespace fs = std::filesystem;

std::string glslc_path() {
  const char* sdk = std::getenv("VULKAN_SDK");
  std::error_code error;
  return sdk != nullptr && fs::exists(fs::path(sdk) / "bin/glslc", error) ? fs::path(sdk) / "bin/glslc" : "glslc";
}

}  // namespace

bool has_glslc() {
  static const bool is_found = run_command("command -v " + shell_quoted(glslc_path())).first == 0;
  return is_found;
}

std::string compile_file(const fs::path& path, const fs::path& includes) {
  // No -O, which strips the names by which constants are filled in.
  const std::string command =
      fmt::format("{} --target-env=vulkan1.2 -fshader-stage=compute {} {}", shell_quoted(glslc_path()),
                  includes.empty() ? "" : "-I " + shell_quoted(includes.string()),
                  shell_quoted((path.string().starts_with('-') ? "." / path : path).string()));
  const auto [status, spirv] = run_command(command + " -o - 2>/dev/null");
  if (status == 0) return spirv;
  throw UsageError(
      fmt::format("it does not compile:\n{}", trimmed(run_command(command + " -o /dev/null 2>&1").second)));
}

bool is_spirv(std::string_view bytes) { return bytes.starts_with("\x03\x02\x23\x07"); }

Spirv spirv_from(std::string_view bytes) {
  if (!is_spirv(bytes) || bytes.size() % 4 != 0) throw UsageError("it is not a whole SPIR-V module");
  Spirv words(bytes.size() / 4);
  std::memcpy(words.data(), bytes.data(), bytes.size());
  return words;
}

}  // namespace fusebench::vulkan
