#include "codegen/compile_cache.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "core/errors.hpp"
#include "core/files.hpp"

namespace fusebench::codegen {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigits = 16;

std::string digest(std::string_view bytes) { return fmt::format("{:016x}", std::hash<std::string_view>()(bytes)); }

/// Empty if the environment names none.
fs::path cache_folder() {
  for (const auto& [variable, below] : {std::pair{"FUSEBENCH_CACHE", ""},
                                        {"XDG_CACHE_HOME", "fusebench/kernels"},
                                        {"HOME", ".cache/fusebench/kernels"}}) {
    if (const char* value = std::getenv(variable); value && *value) return fs::path(value) / below;
  }
  return {};
}

}  // namespace

CacheEntry::CacheEntry(const std::string& target, const std::string& source) : key_(target + '\n' + source + '\0') {
  if (const fs::path folder = cache_folder(); !folder.empty()) path_ = folder / (digest(key_) + "." + target);
}

std::optional<std::string> CacheEntry::read() const {
  try {
    const std::string entry = read_file(path_);
    if (entry.size() < key_.size() + kDigits || !entry.starts_with(key_)) return std::nullopt;
    const std::string binary = entry.substr(key_.size() + kDigits);
    return entry.substr(key_.size(), kDigits) == digest(binary) ? std::optional(binary) : std::nullopt;
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

void CacheEntry::write(const std::string& binary) const {
  std::error_code ignored;
  fs::create_directories(fs::path(path_).parent_path(), ignored);
  try {
    if (!path_.empty()) write_file(path_, key_ + digest(binary) + binary);
  } catch (const UsageError&) {
    return;
  }
}

}  // namespace fusebench::codegen
