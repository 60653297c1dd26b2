#include "bench/cli/program.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <sstream>

#include "bench/cli/commands.hpp"
#include "bench/cli/request.hpp"
#include "bench/cli/terminal.hpp"
#include "bench/cli/version.hpp"
#include "bench/run/ggml_server.hpp"
#include "bench/selftest/selftest.hpp"
#include "core/errors.hpp"
#include "core/kernel_spec.hpp"
#include "core/output.hpp"
#include "core/process.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

void add_devices_command(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("devices", "Show backends and devices, and how to get a missing one");
  const auto build = std::make_shared<std::string>();
  command.add_option("--ggml", *build, "A build of llama.cpp or ggml")->type_name("DIR");
  command.callback([build] {
    BackendOptions options;
    if (!build->empty()) options.ggml.build.emplace(*build);
    for (const BackendStatus& backend : probe_backends(backend_names(), options)) {
      for (const DeviceInfo& device : backend.devices) print(printable(describe(device)) + "\n");
      if (backend.devices.empty())
        print(fmt::format("{:<7} missing: {}\n", backend.name, printable(backend.why_missing)));
    }
  });
}

void add_selftest_command(CLI::App& app, int& exit_code) {
  CLI::App& command = *app.add_subcommand("selftest", "Show that the checker catches deliberately broken kernels");
  const auto backends = std::make_shared<std::vector<std::string>>();
  const auto devices = std::make_shared<std::vector<std::string>>();
  command.add_option("--backend", *backends, "cpu, cuda, vulkan (default: all that are present)")->delimiter(',');
  command.add_option("--device", *devices, "An index or part of a name, optionally after BACKEND:")->delimiter(',');
  command.callback([backends, devices, &exit_code] { exit_code = run_selftest(*backends, *devices); });
}

int complain(const std::string& message, ExitCode code) {
  warn(message);
  return code;
}

/// CLI11 only says that an argument was not expected; this offers the nearest that is.
void suggest_nearest(const CLI::App& app, const std::vector<std::string>& arguments) {
  const auto commands = app.get_subcommands([](const CLI::App*) { return true; });
  std::vector<std::string> known;
  known.reserve(commands.size());
  for (const CLI::App* command : commands) known.push_back(command->get_name());
  if (arguments.empty() || arguments[0].starts_with('-')) return;
  const CLI::App& command = *app.get_subcommand(match_name("command", arguments[0], known));

  known.clear();
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  for (const std::string& argument : arguments) {
    if (argument.starts_with("--") && argument != "--")
      match_name("flag", argument.substr(0, argument.find('=')), known);
  }
}

int run_command_line(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  serve_ggml_if_asked(arguments);
  std::string command_line = "fusebench";
  for (const std::string& argument : arguments) command_line += " " + shell_quoted(argument);

  int exit_code = kSuccess;
  CLI::App app("Checks and times fused LLM kernels on the CPU, CUDA and Vulkan.", "fusebench");
  app.set_version_flag("--version", fmt::format("fusebench {} ({})", kVersion, kCommit));
  app.require_subcommand(1);
  add_devices_command(app);
  app.add_subcommand("kernels", "Show each kernel's operands and scalars")->callback([] { print(describe_kernels()); });
  add_case_commands(app, command_line, argv[0], exit_code);
  add_compare_command(app, exit_code);
  add_import_command(app);
  add_report_command(app, exit_code);
  add_selftest_command(app, exit_code);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    std::ostringstream text;
    app.exit(done, text);
    print(text.str());
    return kSuccess;
  } catch (const CLI::ParseError& error) {
    suggest_nearest(app, arguments);
    return complain(fmt::format("{}; --help shows the usage", error.what()), kBadUsage);
  }
  return exit_code;
}

}  // namespace

int run_program(int argc, char** argv) {
  invocation().arguments.assign(argv, argv + argc);
  std::signal(SIGPIPE, SIG_IGN);  // a closed pipe is then a failed write, and there is time to save
  try {
    return run_command_line(argc, argv);
  } catch (const UsageError& error) {
    return complain(error.what(), kBadUsage);
  } catch (const ClosedPipe&) {
    return kClosedPipe;
  } catch (const Interrupted&) {
    return kInterrupted;
  } catch (const std::exception& error) {
    return complain(error.what(), kNothingRan);
  }
}

}  // namespace fusebench
