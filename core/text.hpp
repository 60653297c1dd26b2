#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fusebench {

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);

/// A text file's contents as UTF-8 with no byte order mark. Windows PowerShell's `>` writes UTF-16.
std::string decoded_text(std::string_view bytes);
/// With U+FFFD in place of whatever is not a well-formed character.
std::string valid_utf8(std::string_view text);

/// "1.5 GiB"
std::string format_bytes(double bytes);
/// "[2, 4, 64]"
std::string format_dims(const std::vector<int64_t>& dims);
/// Quoted only where a POSIX shell needs it.
std::string shell_quoted(std::string_view text);
/// With control characters replaced, so that users' text cannot drive a terminal.
std::string printable(std::string_view text);

/// A user's name as an identifier that no language reserves, and that only ever stands for that name: `eps_`.
std::string source_name(std::string_view name);

/// The one of `known` that `name` is most likely a slip for, if any is that close.
std::optional<std::string> likely_meant(std::string_view name, const std::vector<std::string>& known);
/// "; did you mean 'NAME'?", or nothing.
std::string did_you_mean(std::string_view name, const std::vector<std::string>& known);
/// The one of `known` that equals `name` but for letter case. Otherwise a UsageError that offers the nearest.
std::string match_name(std::string_view what, std::string_view name, const std::vector<std::string>& known);

}  // namespace fusebench
