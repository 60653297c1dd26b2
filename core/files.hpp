#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace fusebench {

/// A file's bytes. A regular file is mapped, so a huge one of the wrong kind costs only the pages that are looked at.
class FileBytes {
 public:
  /// Throws UsageError, naming the path and the cause; also for more than `most` bytes.
  FileBytes(const std::filesystem::path& path, int64_t most);
  FileBytes(const FileBytes&) = delete;
  FileBytes& operator=(const FileBytes&) = delete;
  ~FileBytes();

  std::string_view view() const { return mapped_.empty() ? piped_ : mapped_; }

 private:
  std::string_view mapped_;
  std::string piped_;
};

/// These throw UsageError too. `read_file` is for small files, such as source code.
std::string read_file(const std::filesystem::path& path);
/// Tries what write_file will do, and leaves an existing file alone.
void require_writable(const std::filesystem::path& path);
/// Atomic: a reader sees the old file or the whole new one. Pipes and devices are written in place.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace fusebench
