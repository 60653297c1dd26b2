#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "bench/results/results.hpp"

namespace fusebench {

/// Rises only when a field changes its meaning. Readers ignore the keys that they do not know.
inline constexpr int kSchemaVersion = 1;

/// One row or entry a line. JSON has no infinity or NaN, so such a figure is written as absent.
std::string to_json(const Results& results);

/// Throws UsageError, naming `origin` and the cause, for a damaged file or a newer schema.
Results parse_results(std::string_view text, std::string_view origin);
Results read_results(const std::filesystem::path& path);

}  // namespace fusebench
