#include <CLI/CLI.hpp>
#include <memory>

#include "bench/compare/comparison.hpp"
#include "bench/report/outputs.hpp"
#include "bench/results/result_file.hpp"
#include "core/files.hpp"
#include "core/output.hpp"

namespace fusebench {
namespace {

struct CompareArguments {
  std::string base;
  std::string next;
  std::string markdown;
  bool changes_only = false;
  CompareOptions options;
};

int compare(const CompareArguments& arguments) {
  require_safe_outputs({{"--markdown", arguments.markdown}}, {arguments.base, arguments.next});
  const Results base = read_results(arguments.base);
  const Results next = read_results(arguments.next);
  const Comparison comparison = compare_results(base, next, arguments.options);
  if (!arguments.markdown.empty()) {
    write_file(arguments.markdown, comparison_markdown(comparison, arguments.changes_only));
  }
  print(comparison_text(comparison, arguments.changes_only));
  return comparison.regressions() > 0 ? 1 : comparison.why_undecided ? 2 : 0;
}

}  // namespace

void add_compare_command(CLI::App& app, int& exit_code) {
  const auto arguments = std::make_shared<CompareArguments>();
  CompareOptions& options = arguments->options;
  CLI::App& command = *app.add_subcommand("compare", "Compare two result files, and exit 1 on a regression");
  command.add_option("BASE", arguments->base, "The JSON of `run` or `check` before the change")->required();
  command.add_option("NEW", arguments->next, "The same after it")->required();
  command.add_option("--threshold", options.threshold_percent, "Fail on a row this much slower, beyond the noise")
      ->type_name("PERCENT")
      ->capture_default_str()
      ->transform([](const std::string& text) { return text.ends_with('%') ? text.substr(0, text.size() - 1) : text; });
  command.add_option("--markdown", arguments->markdown, "Also write a table for a pull request")->type_name("FILE");
  command.add_flag("--changes-only", arguments->changes_only, "Leave out the rows with no clear change");
  command.add_flag("--allow-different-devices", options.allow_different_devices,
                   "Compare runs from different devices; their times are shown and do not gate");
  command.add_flag("--allow-missing", options.allow_missing, "Do not fail on rows that NEW lacks");
  command.callback([arguments, &exit_code] { exit_code = compare(*arguments); });
}

}  // namespace fusebench
