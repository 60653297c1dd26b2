// `list`, `check` and `run`: one selection, taken to three depths.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "bench/cli/commands.hpp"
#include "bench/cli/request.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

using Depth = RunSettings::Depth;
using Names = std::vector<std::string>;

CLI::Option* add_list(CLI::App& command, const char* flag, Names& values, const char* help) {
  return command.add_option(flag, values, help)->delimiter(',')->type_name("NAME,...");
}

/// Unlike CLI::Range, it refuses NaN.
CLI::Validator between(double low, double high) {
  const auto check = [=](const std::string& text) -> std::string {
    double value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc() && end == text.data() + text.size() && value >= low && value <= high) return "";
    return fmt::format("'{}' must be a number from {} to {}", text, low, high);
  };
  return {check, ""};
}

uint64_t parse_seed(const std::string& text) {
  uint64_t seed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (error == std::errc() && end == text.data() + text.size()) return seed;
  throw UsageError(fmt::format("--seed '{}' must be a whole number from 0 to 2^64 - 1", text));
}

/// Keeps those of `values` that were named, in their usual order.
template <class Enum>
void add_subset(CLI::App& command, const char* flag, const char* what, std::vector<Enum>& values, const char* help) {
  const auto narrow = [&values, what](const Names& typed) {
    Names known;
    Names wanted;
    for (const Enum value : values) known.push_back(name_of(value));
    for (const std::string& name : typed) wanted.push_back(match_name(what, name, known));
    std::erase_if(values, [&](Enum value) { return std::ranges::count(wanted, name_of(value)) == 0; });
  };
  command.add_option_function<Names>(flag, narrow, help)->delimiter(',')->type_name("NAME,...");
}

void add_selection_options(CLI::App& command, Request& request) {
  Selection& selection = request.selection;
  add_list(command, "--suite", selection.suites,
           "smoke, models, edge, sweep, near_miss or full (default: models on a GPU, else smoke)");
  command
      .add_option("--chain", request.files.chains, "Add the ops of these chain files, or of the folders' .toml files")
      ->type_name("FILE");
  add_list(command, "--op", selection.ops, "Only these ops");
  add_list(command, "--model", selection.models, "Only these models, such as qwen4exp or zamba2-7b");
  add_list(command, "--variant", selection.variants, "Only these variants, such as fused or unfused");
  command.add_option("--filter", selection.filter, "Only cases whose name, op/model/key=value,..., holds this")
      ->type_name("REGEX");
  command
      .add_option("--set", selection.sets,
                  "Override a parameter: n_tokens=1,8,512 or 1:4096:x2; repeat for the product")
      ->type_name("KEY=VALUES");
  command.add_option("--inputs", selection.inputs, "Safetensors files to use in place of generated inputs")
      ->type_name("FILE");
  command.add_option("--shard", selection.shard, "Run one share of the cases, counting from 1")->type_name("I/N");
  add_list(command, "--backend", request.backends,
           "cpu, cuda, vulkan or ggml (default: our GPU backends, else the CPU's)");
  add_list(command, "--device", request.devices, "An index or part of a name, optionally after BACKEND:");
  add_list(command, "--cap", request.caps,
           "Plan kernels as for a smaller card: rtx3090, or limits such as shared_kib=99");
  command
      .add_option_function<std::string>(
          "--seed", [&request](const std::string& text) { request.settings.seed = parse_seed(text); },
          "Of the generated inputs (default 0)")
      ->type_name("N");
  command.add_option("--emit", request.emit_folder, "Write each op's generated kernel here, as a plug-in and a shader")
      ->type_name("DIR");
  command.add_flag("--require-supported", request.require_supported, "Exit 1 if a backend refuses a row");
  command.add_option("--model-config", request.files.model_config, "Take a model's sizes from its config.json")
      ->type_name("FILE");
  command
      .add_option("--ggml", request.files.ggml_builds,
                  "Use this build of llama.cpp or ggml; twice for the base and then a pull request")
      ->type_name("DIR");
  command.add_flag("--compare-fusion", request.files.compares_fusion, "Run ggml with its fusion off too");
  command.add_option("--plugin", request.files.plugins, "Add the CUDA kernels of this library as variants")
      ->type_name("FILE");
  command.add_option("--python", request.files.python_files, "Add this file's @fusebench.kernel functions as variants")
      ->type_name("FILE");
  command.add_option("--shader", request.files.shaders, "Add a variant that runs this .comp or .spv for a kernel")
      ->type_name("KERNEL=FILE");
  command
      .add_option_function<std::string>(
          "--precision", [&selection](const std::string& words) { selection.declared = Numerics::parse(words); },
          "Declare for your kernels, ggml and files' answers: f32, reduced or bf16; atomics; softplus")
      ->type_name("WORD,...");
}

void add_check_options(CLI::App& command, Request& request) {
  RunSettings& settings = request.settings;
  command.add_option("--json", request.outputs.json, "Save the results as JSON")->type_name("FILE");
  command.add_option("--csv", request.outputs.csv, "Save the rows as CSV")->type_name("FILE");
  command.add_option("--junit", request.outputs.junit, "Save the verdicts as JUnit XML")->type_name("FILE");
  command
      .add_option("--markdown", request.outputs.markdown, "With two sides of ggml: save their table for a pull request")
      ->type_name("FILE");
  command
      .add_option("--max-launches", request.most_launches, "Exit 1 if ggml, or a fused variant, takes more than this")
      ->type_name("N")
      ->check(between(1, 1e6));
  command.add_option("--repeat", settings.repeats, "Check each chain this often, and compare the runs bit for bit")
      ->check(between(1, 1e6));
  command.add_option("--dump", settings.dump_directory, "Save each failing case's inputs here, for --inputs")
      ->type_name("DIR");
  command
      .add_option("--timeout", settings.timeout_seconds, "Seconds after which a kernel counts as hung (default 120)")
      ->check(between(0.001, 1e9));
  command.add_flag("--fail-fast", request.fails_fast, "Stop after the first case that fails");
  command.add_flag("--validate", settings.backends.vulkan.validate,
                   "Run Vulkan under its validation layer; any message is a crash");
  const auto set_pdl = [&settings](const std::string& typed) {
    const std::string name = match_name("--pdl setting", typed, {"auto", "on", "off"});
    if (name != "auto") settings.timing.pdl = name == "on";
  };
  command.add_option_function<std::string>("--pdl", set_pdl, "CUDA's programmatic dependent launch: auto, on or off");
}

void add_timing_options(CLI::App& command, Request& request) {
  TimingSettings& timing = request.settings.timing;
  add_subset(command, "--mode", "mode", timing.modes, "graph, eager (default: both)");
  add_subset(command, "--cache", "cache state", timing.caches, "warm, cold (default: both)");
  command.add_option("--benchmark_repetitions", timing.repetitions, "Samples for each row (default 11)")
      ->check(between(1, 1e5));
  command.add_flag("--benchmark_report_aggregates_only", timing.aggregates_only,
                   "Keep single samples out of `benchmarks`");
  command
      .add_option_function<int>(
          "--l2-mib", [&timing](int mib) { timing.assumed_l2_bytes = mib * kMiB; },
          "The L2's size where the driver does not tell (default 64)")
      ->check(between(1, 4096));
  command
      .add_option_function<double>(
          "--tokens-per-second", [&request](double speed) { request.view.tokens_per_second = speed; },
          "With --model: your present speed, to project from")
      ->check(between(1e-6, 1e9));
  command
      .add_option("--fallback-share", request.view.fallback_share,
                  "With --model: the share of scans on the host (default 0.28)")
      ->check(between(0, 1));
  command
      .add_option("--threshold", request.threshold_percent,
                  "With --ggml twice or --require-fastest: fail on a row this much slower (default 5)")
      ->type_name("PERCENT")
      ->check(between(0, 1e6));
  command.add_flag("--require-fastest", request.require_fastest, "Exit 1 where another variant beats the fused one");
  command.add_flag("!--no-model-view", request.model_view, "With --model: leave out the per-token view");
}

std::string replay_command(const std::string& program, const Request& request) {
  const RunSettings& settings = request.settings;
  std::string command = fmt::format("{} {} --seed {}", shell_quoted(program),
                                    settings.depth == Depth::time ? "run" : "check", settings.seed);
  const RunSettings usual;
  if (settings.depth == Depth::time) command += " --no-model-view";
  if (settings.timing.modes != usual.timing.modes) command += " --mode " + name_of(settings.timing.modes[0]);
  if (settings.timing.caches != usual.timing.caches) command += " --cache " + name_of(settings.timing.caches[0]);
  if (settings.timeout_seconds != usual.timeout_seconds)
    command += fmt::format(" --timeout {}", settings.timeout_seconds);
  if (settings.timing.pdl) command += *settings.timing.pdl ? " --pdl on" : " --pdl off";
  if (settings.repeats > 1) command += fmt::format(" --repeat {}", settings.repeats);
  if (settings.backends.vulkan.validate) command += " --validate";
  if (!request.caps.empty()) command += " --cap " + shell_quoted(fmt::to_string(fmt::join(request.caps, ",")));
  if (request.selection.declared) command += " --precision " + request.selection.declared->words();
  return command + request.files.flags();
}

}  // namespace

void add_case_commands(CLI::App& app, const std::string& command_line, const std::string& program, int& exit_code) {
  const auto add = [&](const char* name, Depth depth, const char* help) {
    CLI::App& command = *app.add_subcommand(name, help);
    const auto request = std::make_shared<Request>();
    request->settings.depth = depth;
    request->command = command_line;
    add_selection_options(command, *request);
    if (depth != Depth::list) add_check_options(command, *request);
    if (depth == Depth::check) {
      command
          .add_option_function<int>(
              "--workers", [request](int count) { request->settings.workers = count; },
              "Processes that check side by side (default: up to 4, for many small cases)")
          ->check(between(1, 64));
    }
    if (depth == Depth::time) add_timing_options(command, *request);
    command.callback([request, program, &exit_code] {
      request->settings.replay_command = replay_command(program, *request);
      request->files.add_to(request->selection, request->settings, request->backends);
      exit_code = execute(*request);
    });
  };
  add("list", Depth::list, "Show the selected cases, and which backend supports each");
  add("check", Depth::check, "Verify kernels against the reference");
  add("run", Depth::time, "Verify, then time");
}

}  // namespace fusebench
