#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "adapters/ggml/import/import.hpp"
#include "bench/cli/commands.hpp"
#include "bench/report/table.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/output.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestName = 64;

struct ImportArguments {
  std::string model;
  std::string build;
  std::string folder;
};

std::string model_name(const fs::path& file) {
  const std::string name = valid_utf8(printable(file.stem().string().substr(0, kLongestName)));
  return split(name, '\n').front().empty() ? "model" : split(name, '\n').front();
}

/// `--chain FOLDER` would mix another model's files with these, and a file that was edited must not be lost.
void write_files(const fs::path& folder, const std::map<std::string, std::string>& files) {
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const auto same = files.find(entry.path().filename());
    if (lower_case(entry.path().extension().string()) == ".toml" &&
        (same == files.end() || same->second != read_file(entry)))
      throw UsageError(fmt::format("{} is in the way; give --out a new or an empty folder", entry.path().string()));
  }
  fs::create_directories(folder, error);
  if (error) throw UsageError(fmt::format("cannot create '{}': {}", folder.string(), error.message()));
  for (const auto& [name, text] : files) write_file(folder / name, text);
}

void show(const ggml::ImportedModel& model, const std::string& folder, const ggml::Build& build) {
  const auto text = [](auto number) { return std::to_string(number); };
  Table chains{{{"stretch"}, {"nodes", kRight}, {"in a token", kRight}, {"in a prefill", kRight}}};
  for (const ggml::ImportedChain& chain : model.chains)
    chains.rows.push_back({chain.op, text(chain.nodes), text(chain.count.decode), text(chain.count.prefill)});
  Table cuts{{{"left out, beside products and attention"}, {"in a token", kRight}, {"in a prefill", kRight}}};
  for (const auto& [what, count] : model.left_out) cuts.rows.push_back({what, text(count.decode), text(count.prefill)});
  print(terminal_table(chains) + (cuts.rows.empty() ? "" : "\n" + terminal_table(cuts)));
  print(fmt::format(
      "\nWrote {} chain files and model.toml. To rank them by what ggml leaves unfused, on cuda or vulkan:\n"
      "  fusebench run --chain {} --ggml {} --backend cuda\n",
      model.chains.size(), printable(shell_quoted(folder)), printable(shell_quoted(build.folder().string()))));
}

void import_model(const ImportArguments& arguments) {
  const ggml::Build build = arguments.build.empty() ? ggml::Build::by_default() : ggml::Build(arguments.build);
  const ggml::ImportedModel model = ggml::import_graphs(ggml::read_model_graphs(arguments.model, build));
  if (model.chains.empty()) throw UsageError(arguments.model + ": its graph has no node that a chain file can express");
  std::map<std::string, std::string> files = {{"model.toml", model.model_file(model_name(arguments.model))}};
  for (const ggml::ImportedChain& chain : model.chains) files[chain.op + ".toml"] = chain.text;
  write_files(arguments.folder, files);
  show(model, arguments.folder, build);
}

}  // namespace

void add_import_command(CLI::App& app) {
  const auto arguments = std::make_shared<ImportArguments>();
  CLI::App& command = *app.add_subcommand("import", "Write the stretches of a model's real graph as chain files");
  command.add_option("MODEL", arguments->model, "A GGUF file; its weights are not read")->required();
  command.add_option("--ggml", arguments->build, "The build of llama.cpp that makes the graph")->type_name("DIR");
  command.add_option("--out", arguments->folder, "Where the files go")->type_name("FOLDER")->required();
  command.callback([arguments] { import_model(*arguments); });
}

}  // namespace fusebench
