#include "core/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostSourceBytes = 16 * kMiB;
/// A pipe has to be held in memory, and may never end.
constexpr int64_t kMostPipedBytes = kGiB / 2;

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

FileBytes::FileBytes(const fs::path& path, int64_t most) {
  const auto require_at_most = [&](uintmax_t size, int64_t limit) {
    if (size <= static_cast<uintmax_t>(limit)) return;
    throw UsageError(fmt::format("cannot read '{}': it is too large, at over {}; is it the right file?", path.string(),
                                 format_bytes(limit)));
  };
  if (fs::is_directory(status_of(path))) fail("read", path, EISDIR);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) fail("read", path, errno);
  std::error_code not_regular;
  if (const uintmax_t size = fs::file_size(path, not_regular); !not_regular && size > 0) {
    require_at_most(size, most);
    void* pages = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
    if (pages == MAP_FAILED) fail("read", path, errno);
    mapped_ = {static_cast<const char*>(pages), size};
    return;
  }
  std::array<char, 65536> piece{};
  while (const size_t bytes = std::fread(piece.data(), 1, piece.size(), file.get()))
    require_at_most(piped_.append(piece.data(), bytes).size(), std::min(most, kMostPipedBytes));
  if (std::ferror(file.get())) fail("read", path, errno);
}

FileBytes::~FileBytes() {
  if (!mapped_.empty()) munmap(const_cast<char*>(mapped_.data()), mapped_.size());
}

std::string read_file(const fs::path& path) { return std::string(FileBytes(path, kMostSourceBytes).view()); }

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
