#include "adapters/shader_source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <map>
#include <sstream>

#include "adapters/installation.hpp"
#include "cases/parameter.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "vulkan/glslc.hpp"

namespace fusebench {
namespace {

namespace fs = std::filesystem;

bool is_number(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char letter) { return std::isdigit(letter) != 0; });
}

bool is_word(std::string_view text) {
  const auto is_letter = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !text.empty() && std::ranges::all_of(text, is_letter);
}

void read_requirements(const std::string& text, ShaderSource& shader) {
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const std::vector<std::string> sides = split(word, '=');
    if (sides.size() != 2)
      throw UsageError("`requires` takes KEY=VALUE, such as n_embd=4096, with spaces between several");
    shader.requirements[sides[0]] = sides[1];
  }
}

void read_pragmas(const std::string& source, ShaderSource& shader) {
  std::map<std::string, SizeFormula> formulas;
  std::istringstream lines(source);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    std::istringstream words(line.substr(0, line.find("//")));
    std::string directive, owner, key, formula;
    if (!(words >> directive >> owner) || directive != "#pragma" || owner != "fusebench") continue;
    std::getline(words >> key, formula);
    try {
      if (key == "threads" || key == "groups") {
        formulas.insert_or_assign(key, SizeFormula(formula));
      } else if (key == "precision") {
        shader.numerics = shader.numerics.with(Numerics::parse(formula));
      } else if (key == "workspace") {
        shader.workspace.emplace(formula);
      } else if (key == "requires") {
        read_requirements(formula, shader);
      } else {
        throw UsageError("the pragma must set `threads` or `groups`, or `precision`, `workspace` or `requires`");
      }
    } catch (const UsageError& cause) {
      throw UsageError(fmt::format("line {}: {}", number, cause.what()));
    }
  }
  if (formulas.empty()) return;
  if (formulas.size() == 1) throw UsageError("a grid of its own needs both pragmas, `threads` and `groups`");
  shader.grid = ShaderSource::Grid{formulas.at("threads"), formulas.at("groups")};
}

}  // namespace

SizeFormula::SizeFormula(std::string_view text) : text_(trimmed(text)) {
  for (size_t start = 0; start <= text_.size();) {
    const size_t end = std::min(text_.find_first_of("*/", start), text_.size());
    const std::string_view word = trimmed(std::string_view(text_).substr(start, end - start));
    if (!is_word(word)) {
      throw UsageError(fmt::format("'{}' must be whole numbers and names, joined by * and /", printable(text_)));
    }
    factors_.push_back({std::string(word), start > 0 && text_[start - 1] == '/'});
    start = end + 1;
  }
}

std::vector<std::string> SizeFormula::names() const {
  std::vector<std::string> names;
  for (const Factor& factor : factors_) {
    if (!is_number(factor.text)) names.push_back(factor.text);
  }
  return names;
}

int64_t SizeFormula::evaluate(const Params& values) const {
  double above = 1, below = 1;
  for (const auto& [text, divides] : factors_) {
    if (!is_number(text) && !values.has(text)) throw Refusal(fmt::format("this case has no {}", text));
    (divides ? below : above) *=
        is_number(text) ? std::strtod(text.c_str(), nullptr) : static_cast<double>(values.integer(text));
  }
  const double size = std::ceil(above / below);
  if (!(size >= 1 && size <= kMaxSize)) throw Refusal(fmt::format("the shader's `{}` comes to {}", text_, size));
  return static_cast<int64_t>(size);
}

ShaderSource load_shader(const fs::path& path) {
  const std::string bytes = read_file(path);
  if (vulkan::is_spirv(bytes) || path.extension() == ".spv") return {vulkan::spirv_from(bytes), std::nullopt};
  if (!vulkan::has_glslc()) throw UsageError("compiling it needs glslc; install that, or give a .spv file");
  ShaderSource shader{vulkan::spirv_from(vulkan::compile_file(path, shipped_data("shaders"))), std::nullopt};
  read_pragmas(decoded_text(bytes), shader);
  return shader;
}

}  // namespace fusebench
