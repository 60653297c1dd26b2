#pragma once

#include "core/backend.hpp"

namespace fusebench {

/// Zeroed pages that cost nothing until touched, so that rows a gibibyte apart need only their own.
class HostMemory final : public Memory {
 public:
  explicit HostMemory(int64_t bytes);
  HostMemory(const HostMemory&) = delete;
  HostMemory& operator=(const HostMemory&) = delete;
  ~HostMemory() override;

  std::byte* mapped() override { return data_; }

 private:
  std::byte* data_;
  int64_t bytes_;
};

/// What this process can still use without swapping, within its container's limit if it has one.
int64_t available_host_bytes();

void parallel_copy(std::byte* to, const std::byte* from, int64_t bytes);

}  // namespace fusebench
