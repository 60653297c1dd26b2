#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <memory>

#include "bench/report/outputs.hpp"
#include "bench/report/report.hpp"
#include "bench/results/csv.hpp"
#include "bench/results/junit.hpp"
#include "bench/results/result_file.hpp"
#include "core/files.hpp"
#include "core/output.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

// Two whole runs of one device conflict on every row. The HTML and the Markdown name them all.
constexpr size_t kConflictsPrinted = 10;

struct ReportArguments {
  std::vector<std::string> files;
  std::string html;
  std::string markdown;
  std::string csv;
  std::string svg;
  std::string json;
  std::string junit;
  std::string mode;
  std::string cache;
  bool summary_only = false;
};

void print_conflicts(const std::vector<std::string>& conflicts) {
  for (size_t i = 0; i < std::min(conflicts.size(), kConflictsPrinted); ++i) {
    fmt::print(stderr, "conflict: {}\n", printable(conflicts[i]));
  }
  if (conflicts.size() > kConflictsPrinted) {
    fmt::print(stderr, "and {} more conflicts, which --html and --markdown list\n",
               conflicts.size() - kConflictsPrinted);
  }
}

void report(const ReportArguments& arguments) {
  require_safe_outputs({{"--html", arguments.html},
                        {"--markdown", arguments.markdown},
                        {"--csv", arguments.csv},
                        {"--svg", arguments.svg},
                        {"--json", arguments.json},
                        {"--junit", arguments.junit}},
                       arguments.files);
  std::vector<NamedResults> files;
  files.reserve(arguments.files.size());
  for (const std::string& path : arguments.files) files.push_back({path, read_results(path)});
  const Merged merged = merge_results(files);
  const Overview overview = make_overview(merged.results, arguments.mode, arguments.cache);
  print_conflicts(merged.conflicts);

  bool wrote = false;
  const auto write = [&](const std::string& path, auto contents) {
    if (path.empty()) return;
    write_file(path, contents());
    wrote = true;
  };
  const auto markdown = [&] { return markdown_report(merged, overview, arguments.summary_only); };
  // The chart is the only one that can be refused, so it goes first.
  write(arguments.svg, [&] { return svg_chart(overview); });
  write(arguments.html, [&] { return html_report(merged, overview); });
  write(arguments.markdown, markdown);
  write(arguments.csv, [&] { return to_csv(merged.results.rows); });
  write(arguments.json, [&] { return to_json(merged.results); });
  write(arguments.junit, [&] { return to_junit(merged.results); });
  if (!wrote) print(markdown());
}

}  // namespace

void add_report_command(CLI::App& app, int& exit_code) {
  const auto arguments = std::make_shared<ReportArguments>();
  CLI::App& command = *app.add_subcommand("report", "Merge result files and show them; Markdown on stdout by default");
  command.add_option("FILE", arguments->files, "The JSON of `run` or `check`: shards, or several devices")->required();
  command.add_option("--html", arguments->html, "Write one page that needs no network")->type_name("FILE");
  command.add_option("--markdown", arguments->markdown, "Write tables for a pull request")->type_name("FILE");
  command.add_option("--csv", arguments->csv, "Write the rows")->type_name("FILE");
  command.add_option("--svg", arguments->svg, "Write a chart of the headline speed-ups")->type_name("FILE");
  command.add_option("--json", arguments->json, "Write the merged results, for `compare`")->type_name("FILE");
  command.add_option("--junit", arguments->junit, "Write the checks as JUnit XML")->type_name("FILE");
  command.add_option("--mode", arguments->mode, "The mode to lead with; graph by default")
      ->transform(CLI::IsMember({"graph", "eager"}, CLI::ignore_case));
  command.add_option("--cache", arguments->cache, "The cache state to lead with; warm by default")
      ->transform(CLI::IsMember({"warm", "cold"}, CLI::ignore_case));
  command.add_flag("--summary", arguments->summary_only, "Leave the long tables out of the Markdown");
  command.callback([arguments, &exit_code] {
    report(*arguments);
    exit_code = 0;
  });
}

}  // namespace fusebench
