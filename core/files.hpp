#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace fusebench {

/// Each throws UsageError, naming the path and the cause.
std::string read_file(const std::filesystem::path& path);
/// Tries what write_file will do, and leaves an existing file alone.
void require_writable(const std::filesystem::path& path);
/// Atomic: a reader sees the old file or the whole new one. Pipes and devices are written in place.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace fusebench
