#include "core/host_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <fstream>

#include "core/errors.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

/// Calls `visit(offset, size)` on all cores.
void for_each_block(int64_t bytes, const auto& visit) {
  constexpr int64_t kBlock = 64 * kKiB;
  parallel_for(ceil_div(bytes, kBlock), kKiB,
               [&](int64_t block) { visit(block * kBlock, std::min(kBlock, bytes - block * kBlock)); });
}

}  // namespace

int64_t host_page_bytes() { return sysconf(_SC_PAGESIZE); }

PageFence::PageFence(std::byte* start, int64_t bytes, std::span<const ByteRange> mapped)
    : start_(start), bytes_(bytes) {
  mprotect(start, bytes, PROT_NONE);
  for (const ByteRange& range : mapped) mprotect(start + range.begin, range.size(), PROT_READ | PROT_WRITE);
}

PageFence::~PageFence() { mprotect(start_, bytes_, PROT_READ | PROT_WRITE); }

HostMemory::HostMemory(int64_t bytes, std::optional<int64_t> touched) : bytes_(std::max<int64_t>(bytes, 1)) {
  void* pages = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw Refusal("needs " + format_bytes(bytes) + " of host memory");
  if (touched.value_or(bytes) >= 8 * kMiB) madvise(pages, bytes_, MADV_HUGEPAGE);
  data_ = static_cast<std::byte*>(pages);
}

HostMemory::~HostMemory() {
  fence_.reset();
  munmap(data_, bytes_);
}

int64_t available_host_bytes() {
  int64_t available = sysconf(_SC_PHYS_PAGES) * host_page_bytes();
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (int64_t kib = 0; word == "MemAvailable:" && meminfo >> kib) available = kib * kKiB;
  }
  for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (int64_t limit = 0; std::ifstream(path) >> limit) available = std::min(available, limit);
  }
  return available;
}

void parallel_copy(std::byte* to, const std::byte* from, int64_t bytes) {
  for_each_block(bytes, [&](int64_t offset, int64_t size) { std::memcpy(to + offset, from + offset, size); });
}

bool parallel_equal(const std::byte* a, const std::byte* b, int64_t bytes) {
  std::atomic<bool> is_equal = true;
  for_each_block(bytes, [&](int64_t offset, int64_t size) {
    if (std::memcmp(a + offset, b + offset, size) != 0) is_equal = false;
  });
  return is_equal;
}

}  // namespace fusebench
