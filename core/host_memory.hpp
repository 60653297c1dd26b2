#pragma once

#include "core/backend.hpp"

namespace fusebench {

int64_t host_page_bytes();

/// While it lives, any access to [start, start + bytes) outside `mapped` is a segmentation fault. All in whole pages.
class PageFence {
 public:
  PageFence(std::byte* start, int64_t bytes, std::span<const ByteRange> mapped);
  PageFence(const PageFence&) = delete;
  PageFence& operator=(const PageFence&) = delete;
  ~PageFence();

 private:
  std::byte* start_;
  int64_t bytes_;
};

/// Zeroed pages that cost nothing until touched, so that rows a gibibyte apart need only their own.
class HostMemory final : public Memory {
 public:
  /// `touched` is about how many of the bytes will be used, where that is only a few.
  explicit HostMemory(int64_t bytes, std::optional<int64_t> touched = {});
  HostMemory(const HostMemory&) = delete;
  HostMemory& operator=(const HostMemory&) = delete;
  ~HostMemory() override;

  std::byte* mapped() override { return data_; }
  void fence(std::span<const ByteRange> mapped) { fence_.emplace(data_, bytes_, mapped); }

 private:
  std::byte* data_;
  int64_t bytes_;
  std::optional<PageFence> fence_;
};

/// What this process can still use without swapping, within its container's limit if it has one.
int64_t available_host_bytes();

void parallel_copy(std::byte* to, const std::byte* from, int64_t bytes);
bool parallel_equal(const std::byte* a, const std::byte* b, int64_t bytes);

}  // namespace fusebench
