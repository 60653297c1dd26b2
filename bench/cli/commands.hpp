#pragma once

#include <string>

namespace CLI {
class App;
}

namespace fusebench {

/// Each adds subcommands whose callbacks set `exit_code`, or throw UsageError.
void add_case_commands(CLI::App& app, const std::string& command_line, const std::string& program, int& exit_code);
void add_compare_command(CLI::App& app, int& exit_code);
void add_import_command(CLI::App& app);
void add_report_command(CLI::App& app, int& exit_code);

}  // namespace fusebench
