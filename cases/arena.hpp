#pragma once

#include <vector>

#include "core/view.hpp"

namespace fusebench {

/// The fewest unused bytes on each side of a buffer, which the checker poisons and watches.
constexpr int64_t kGuardBytes = 4096;
constexpr int64_t kBufferAlignment = 256;

/// Hands out room in one block of memory, with a guard band on both sides of each buffer.
class Arena {
 public:
  /// With a page size, the guard bands are whole pages to leave unmapped, and each buffer ends where one begins.
  explicit Arena(int64_t page_bytes = 0) : page_bytes_(page_bytes) {}

  /// Moves a view that starts at or near offset 0 to room of its own. Its guards also cover a stray `reach` bytes away.
  View place(View view, int64_t reach = 0, int64_t alignment = kBufferAlignment);
  int64_t size() const;

  /// How many bytes beside the buffer at this offset are there to be watched.
  int64_t guard_at(int64_t offset) const;
  int64_t longest_reach() const;
  /// The pages that hold buffers.
  std::vector<ByteRange> mapped_pages() const;

 private:
  struct Block {
    ByteRange bytes;
    int64_t guard;
  };

  int64_t page_bytes_;
  std::vector<Block> blocks_;
};

}  // namespace fusebench
