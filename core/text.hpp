#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fusebench {

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);

/// "1.5 GiB"
std::string format_bytes(double bytes);
/// "[2, 4, 64]"
std::string format_dims(const std::vector<int64_t>& dims);
/// Quoted only where a POSIX shell needs it.
std::string shell_quoted(std::string_view text);
/// With control characters replaced, so that users' text cannot drive a terminal.
std::string printable(std::string_view text);

/// The one of `known` that equals `name` but for letter case. Otherwise a UsageError that offers the nearest.
std::string match_name(std::string_view what, std::string_view name, const std::vector<std::string>& known);

}  // namespace fusebench
