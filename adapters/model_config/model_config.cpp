#include "adapters/model_config/model_config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "adapters/model_config/formulas.hpp"
#include "cases/suites.hpp"
#include "core/arithmetic.hpp"
#include "core/files.hpp"
#include "core/registry.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr int64_t kMaxFileBytes = 16 * kMiB;

TomlFile embedded(const std::string& name) {
  const std::string path = "adapters/model_config/" + name;
  return {path, registry<EmbeddedFile>().at(path).text};
}

std::vector<TomlValue> items_of(const std::optional<TomlValue>& list) {
  return list ? list->items() : std::vector<TomlValue>();
}

bool lists(const std::optional<TomlValue>& list, const std::string& text) {
  return std::ranges::count(items_of(list), text, &TomlValue::text) > 0;
}

/// A model that also sees images keeps its language model's sizes one level down.
struct TextConfig {
  explicit TextConfig(const Json& root)
      : is_nested(root.contains("text_config") && !root["text_config"].is_null()),
        json(is_nested ? root["text_config"] : root) {
    if (!json.is_object())
      throw UsageError(is_nested ? "'text_config' must be an object" : "it must hold one JSON object");
  }

  Formulas formulas(std::vector<TomlValue> values) const {
    return {json, is_nested ? "text_config." : "", std::move(values)};
  }

  bool is_nested;
  const Json& json;
};

TomlValue family_of(const Json& root, const TextConfig& config, const TomlValue& families) {
  const Json type = config.json.value("model_type", root.value("model_type", Json()));
  std::vector<std::string> known;
  for (const TomlValue& family : families.items()) {
    if (type.is_string() && lists(family.find("model_types"), lower_case(type.get<std::string>()))) return family;
    const auto sign = family.find("without_model_type");
    if (type.is_null() && sign && config.formulas({}).term(*sign).number != 0) return family;
    for (const TomlValue& name : items_of(family.find("model_types"))) known.push_back(name.text());
  }
  if (!type.is_string())
    throw UsageError(type.is_null() ? "the key 'model_type' is missing" : "'model_type' must be a string");
  throw UsageError(
      fmt::format("the architecture '{}' is not supported; 'model_type' must be one of {}. For other models, import "
                  "the GGUF file, or give the sizes with --op and --set",
                  printable(type.get<std::string>()), fmt::join(known, ", ")));
}

/// Fills in a use's sizes and calls. Returns false where no layer has it.
bool size_use(OpUse& use, const TomlValue& entry, const Formulas& formulas, bool is_required) {
  if (const auto condition = entry.find("if"); condition && formulas.term(*condition).number == 0) return false;
  const int64_t calls = formulas.sum_over_layers(entry["calls"]);
  if (calls == 0 && !is_required) return false;
  use.calls_per_token = entry.find("in_token") && !entry["in_token"].flag() ? 0 : calls;
  for (const TomlValue& limit : items_of(entry.find("limits"))) {
    if (formulas.term(limit["holds"]).number == 0) throw UsageError(limit["else"].text());
  }
  const std::vector<Parameter> parameters = find_op(use.ops.back()).all_parameters();
  for (const TomlValue& ways : entry["params"].members()) {
    const Term term = formulas.term(ways);
    const Parameter& parameter = *std::ranges::find(parameters, ways.key(), &Parameter::name);
    use.params.set(parameter.name, parameter.parse(term.word.empty() ? fmt::to_string(term.number) : term.word));
  }
  // Both throw for sizes that pass the limits.
  suite_cases("models", {{"", {use}, true}}, use.ops);
  const Case in_token(find_op(use.ops.back()), "", use.params.with(decode_size(use)));
  return true;
}

}  // namespace

ConfigModel parse_model_config(std::string_view bytes) {
  const Json root = parse_json(decoded_text(bytes));
  const TextConfig config(root);
  const TomlFile families = embedded("families.toml"), parts = embedded("parts.toml");
  const TomlValue family = family_of(root, config, families.root()["family"]);
  std::vector<TomlValue> values = {families.root()["values"]};
  if (const auto own = family.find("values")) values.insert(values.begin(), *own);
  const Formulas formulas = config.formulas(values);

  ConfigModel read{{family["name"].text() + "-config", {}, true}, {}};
  std::map<std::string, std::set<std::string>> lost;  // by the reason
  for (const TomlValue& part : family["parts"].items()) {
    for (const TomlValue& entry : parts.root()[part.text()].items()) {
      OpUse use = read_use(entry["use"]);
      const bool is_required = lists(family.find("requires"), use.ops.front());
      try {
        if (size_use(use, entry, formulas, is_required)) read.model.uses.push_back(use);
      } catch (const UsageError& cause) {
        if (is_required) throw;
        lost[cause.what()].insert(use.ops.begin(), use.ops.end());
      }
    }
  }
  for (const auto& [reason, ops] : lost) read.left_out.push_back(fmt::format("{}: {}", fmt::join(ops, ", "), reason));
  if (read.model.uses.empty())
    throw UsageError(fmt::format("it sizes none of fusebench's ops; {}", fmt::join(read.left_out, "; ")));
  if (!lost.empty()) read.model.note = fmt::format("Left out: {}.", fmt::join(read.left_out, "; "));
  return read;
}

ConfigModel read_model_config(std::filesystem::path path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) path /= "config.json";
  if (const auto size = std::filesystem::file_size(path, error); !error && size > kMaxFileBytes) {
    throw UsageError(fmt::format("{} is too large for a config; name the model's config.json", path.string()));
  }
  const std::string bytes = read_file(path);
  try {
    return parse_model_config(bytes);
  } catch (const UsageError& cause) {
    throw UsageError(fmt::format("{}: {}", path.string(), cause.what()));
  }
}

}  // namespace fusebench
