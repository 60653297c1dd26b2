// What a finished run is held to beyond its rows' own verdicts: the base build, and --max-launches.
#pragma once

#include "bench/cli/request.hpp"

namespace fusebench {

std::vector<Row> rows_without_side(const Results& results, const std::string& side);

/// Prints the tables of the sides, and writes their Markdown.
ExitCode apply_gates(const Request& request, const Results& results);

}  // namespace fusebench
