#include "codegen/prelude.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "core/registry.hpp"
#include "core/text.hpp"

namespace fusebench::codegen {
namespace {

constexpr std::string_view kFunction = "FUNCTION ";

struct Paragraph {
  std::string defines;
  std::string text;
};

std::vector<std::string> words_of(std::string_view code) {
  std::vector<std::string> words(1);
  for (const unsigned char letter : code) {
    if (std::isalnum(letter) != 0 || letter == '_') {
      words.back() += static_cast<char>(letter);
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  std::erase(words, "");
  return words;
}

std::string code_of(const std::string& text) {
  std::string code;
  for (const std::string& line : split(text, '\n')) code += line.substr(0, line.find("//")) + "\n";
  return code;
}

/// A paragraph defines the last name before its first bracket, not counting a layout.
void add_paragraphs(const std::string& file, std::vector<Paragraph>& paragraphs) {
  std::string text;
  for (const std::string& line : split(std::string(registry<EmbeddedFile>().at(file).text) + "\n", '\n')) {
    text += line.empty() ? "" : line + "\n";
    if (!line.empty()) continue;
    std::string code = code_of(text);
    if (code.starts_with("layout")) code.erase(0, code.find(')') + 1);
    const std::vector<std::string> words = words_of(code.substr(0, code.find_first_of("([{=")));
    if (!words.empty()) paragraphs.push_back({words.back(), text});
    text.clear();
  }
}

std::string overload_for_packs(const std::string& function, size_t operands) {
  const auto list = [&](std::string_view form) {
    std::vector<std::string> parts(operands);
    for (size_t index = 0; index < operands; ++index) parts[index] = fmt::format(fmt::runtime(form), "abc"[index]);
    return fmt::to_string(fmt::join(parts, ", "));
  };
  return fmt::format("{0}vec4 {1}({2}) {{\n  return vec4({1}({3}), {1}({4}), {1}({5}), {1}({6}));\n}}\n\n", kFunction,
                     function, list("vec4 {}"), list("{}.x"), list("{}.y"), list("{}.z"), list("{}.w"));
}

}  // namespace

std::string prelude_for(const Kernel& kernel, const std::string& body, const Language& language) {
  const std::vector<std::string> used = words_of(body);
  std::set<std::string> needed(used.begin(), used.end());
  std::map<std::string, size_t> on_packs;
  for (const Term& term : kernel.terms) {
    const bool is_function = term.kind == Term::Kind::apply || term.kind == Term::Kind::max;
    const std::string name = term.kind == Term::Kind::max ? "max" : term.name;
    if (is_function && term.variables.contains(kernel.lane) && needed.contains(name) &&
        !language.builtins.contains(name))
      on_packs[name] = term.kind == Term::Kind::max ? 2 : term.operands.size();
  }

  std::vector<Paragraph> paragraphs;
  add_paragraphs(language.prelude, paragraphs);
  add_paragraphs("core/kernels/activations.inc", paragraphs);
  std::string text;
  for (auto paragraph = paragraphs.rbegin(); paragraph != paragraphs.rend(); ++paragraph) {
    if (!needed.contains(paragraph->defines)) continue;
    for (std::string& word : words_of(code_of(paragraph->text))) needed.insert(std::move(word));
    text.insert(0, paragraph->text + "\n");
  }
  for (const auto& [function, operands] : on_packs) text += overload_for_packs(function, operands);
  for (size_t at = 0; (at = text.find(kFunction, at)) != std::string::npos;)
    text.replace(at, kFunction.size(), language.qualifier);
  return text;
}

}  // namespace fusebench::codegen
