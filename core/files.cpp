#include "core/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

#include "core/errors.hpp"

namespace fusebench {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view verb, const fs::path& path, int error) {
  throw UsageError(fmt::format("cannot {} '{}': {}", verb, path.string(), std::strerror(error)));
}

fs::file_status status_of(const fs::path& path) {
  std::error_code ignored;
  return fs::status(path, ignored);
}

/// Renaming over a symbolic link would replace the link, not its file.
fs::path target_of(const fs::path& path) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(path, error);
  return error ? path : target;
}

fs::path temporary_beside(const fs::path& target) {
  return target.parent_path() / fmt::format(".fusebench-{}.tmp", getpid());
}

/// Returns 0 or an errno.
int write_all(const fs::path& path, std::string_view contents) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0) return errno;
  int error = 0;
  while (!contents.empty() && error == 0) {
    const ssize_t written = write(file, contents.data(), contents.size());
    if (written >= 0) contents.remove_prefix(written);
    if (written < 0 && errno != EINTR) error = errno;
  }
  if (error == 0 && fsync(file) != 0 && errno != EINVAL) error = errno;
  return close(file) != 0 && error == 0 ? errno : error;
}

}  // namespace

std::string read_file(const fs::path& path) {
  if (fs::is_directory(status_of(path))) fail("read", path, EISDIR);
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("read", path, errno);
  std::ostringstream contents;
  contents << file.rdbuf();
  return std::move(contents).str();
}

void require_writable(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (status.type() == fs::file_type::none) fail("write", path, error.value());
  if (fs::is_directory(status) || !path.has_filename()) fail("write", path, EISDIR);
  if (fs::exists(status) && access(path.c_str(), W_OK) != 0) fail("write", path, errno);
  if (fs::is_other(status)) return;
  const fs::path temporary = temporary_beside(target_of(path));
  if (const int failure = write_all(temporary, "")) fail("write", path, failure);
  unlink(temporary.c_str());
}

void write_file(const fs::path& path, std::string_view contents) {
  if (fs::is_other(status_of(path))) {
    if (const int error = write_all(path, contents)) fail("write", path, error);
    return;
  }
  const fs::path target = target_of(path);
  const fs::path temporary = temporary_beside(target);
  unlink(temporary.c_str());
  int error = write_all(temporary, contents);
  if (error == 0 && rename(temporary.c_str(), target.c_str()) != 0) error = errno;
  if (error == 0) return;
  unlink(temporary.c_str());
  fail("write", path, error);
}

}  // namespace fusebench
