#include "bench/outside/shader_source.hpp"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <sstream>

#include "cases/parameter.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSpirvMagic = "\x03\x02\x23\x07";
constexpr int kCommandNotFound = 127;

bool is_number(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char letter) { return std::isdigit(letter) != 0; });
}

bool is_word(std::string_view text) {
  const auto is_letter = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !text.empty() && std::ranges::all_of(text, is_letter);
}

/// Where common.glsl is: beside the binary in a build folder, and under share/ once installed.
fs::path bundled_sources() {
  std::error_code error;
  const fs::path folder = fs::read_symlink("/proc/self/exe", error).parent_path();
  const fs::path installed = folder / FUSEBENCH_BIN_TO_SHADERS;
  return fs::exists(installed, error) ? installed : folder / "shaders";
}

std::string glslc_path() {
  const char* sdk = std::getenv("VULKAN_SDK");
  std::error_code error;
  return sdk != nullptr && fs::exists(fs::path(sdk) / "bin/glslc", error) ? fs::path(sdk) / "bin/glslc" : "glslc";
}

/// Its exit status and its standard output.
std::pair<int, std::string> run_command(const std::string& command) {
  std::FILE* pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) throw UsageError(fmt::format("glslc cannot be started: {}", std::strerror(errno)));
  std::string output;
  std::array<char, 4096> piece{};
  while (const size_t bytes = std::fread(piece.data(), 1, piece.size(), pipe)) output.append(piece.data(), bytes);
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 1, output};
}

std::string compile(const fs::path& path) {
  // No -O, which strips the names by which constants are filled in.
  const std::string command = fmt::format("{} --target-env=vulkan1.2 -fshader-stage=compute -I {} {}",
                                          shell_quoted(glslc_path()), shell_quoted(bundled_sources().string()),
                                          shell_quoted((path.string().starts_with('-') ? "." / path : path).string()));
  const auto [status, spirv] = run_command(command + " -o - 2>/dev/null");
  if (status == 0) return spirv;
  if (status == kCommandNotFound) throw UsageError("compiling it needs glslc; install that, or give a .spv file");
  throw UsageError(
      fmt::format("it does not compile:\n{}", trimmed(run_command(command + " -o /dev/null 2>&1").second)));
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
      } else {
        throw UsageError("the pragma must set `threads` or `groups`, or `precision`");
      }
    } catch (const UsageError& cause) {
      throw UsageError(fmt::format("line {}: {}", number, cause.what()));
    }
  }
  if (formulas.empty()) return;
  if (formulas.size() == 1) throw UsageError("a grid of its own needs both pragmas, `threads` and `groups`");
  shader.grid = ShaderSource::Grid{formulas.at("threads"), formulas.at("groups")};
}

vulkan::Spirv to_words(std::string_view bytes) {
  if (!bytes.starts_with(kSpirvMagic) || bytes.size() % 4 != 0) throw UsageError("it is not a whole SPIR-V module");
  vulkan::Spirv words(bytes.size() / 4);
  std::memcpy(words.data(), bytes.data(), bytes.size());
  return words;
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
  if (bytes.starts_with(kSpirvMagic) || path.extension() == ".spv") return {to_words(bytes), std::nullopt};
  ShaderSource shader{to_words(compile(path)), std::nullopt};
  read_pragmas(decoded_text(bytes), shader);
  return shader;
}

}  // namespace fusebench
