#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

// Slow to compile, so no other header includes this one.

namespace fusebench {

using Json = nlohmann::ordered_json;

/// In the order of DeviceKind.
inline constexpr std::string_view kDeviceKindNames[] = {"cpu", "software", "gpu"};

/// Reads the bare NaN and Infinity of Google Benchmark and Python as null. Throws UsageError with the cause.
Json parse_json(std::string_view text);

/// On one line, with U+FFFD for invalid UTF-8.
std::string compact(const Json& json);

}  // namespace fusebench
