// A user's shader file, compiled.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/params.hpp"
#include "vulkan/backend.hpp"

namespace fusebench {

/// `n_tokens * n_embd / 256`: numbers and names, multiplied and divided, and rounded up once at the end.
class SizeFormula {
 public:
  /// Throws UsageError for any other text.
  explicit SizeFormula(std::string_view text);

  std::vector<std::string> names() const;
  /// Throws Refusal where a name has no value, or the result is no usable size.
  int64_t evaluate(const Params& values) const;

 private:
  struct Factor {
    std::string text;
    bool divides;
  };

  std::string text_;
  std::vector<Factor> factors_;
};

struct ShaderSource {
  struct Grid {
    SizeFormula threads;
    SizeFormula groups;
  };

  vulkan::Spirv spirv;
  std::optional<Grid> grid;                   // from `#pragma fusebench threads ...` and `#pragma fusebench groups ...`
  Numerics numerics = {};                     // from `#pragma fusebench precision ...`
  std::optional<SizeFormula> workspace = {};  // in bytes
  std::map<std::string, std::string> requirements = {};  // from `#pragma fusebench requires KEY=VALUE ...`
};

/// Reads SPIR-V as it is, and gives GLSL to glslc. Throws UsageError, with the compiler's messages.
ShaderSource load_shader(const std::filesystem::path& path);

}  // namespace fusebench
