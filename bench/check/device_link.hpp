#pragma once

#include <memory>
#include <vector>

#include "core/backend.hpp"

namespace fusebench {

using Ranges = std::vector<ByteRange>;

/// Sorted, with ranges that touch joined.
Ranges merged(Ranges ranges);

/// An open backend, and the ways between its memory and the host's.
class DeviceLink {
 public:
  explicit DeviceLink(std::unique_ptr<Backend> backend);

  Backend& backend() const { return *backend_; }
  const DeviceInfo& device() const { return backend_->device(); }

  /// At least so many bytes of device memory, until the next call. Allocating can take longer than a check, so the
  /// last block is kept while it is about the right size.
  Memory& borrow_memory(int64_t bytes);
  /// The same for Backend::allocate_fenced. Small cases all map the same pages, and mapping is slower still.
  Memory& borrow_fenced_memory(int64_t bytes, const Ranges& mapped);
  void release_memory() { borrowed_.reset(), fenced_.reset(); }

  /// `image` mirrors the device's memory from `base` on.
  void upload(Memory& memory, int64_t base, const std::byte* image, const Ranges& ranges);
  void download(Memory& memory, int64_t base, std::byte* image, const Ranges& ranges);

  /// As Backend's, but for steps marked `on_host` too. A program with any runs eagerly.
  void require_support(const std::vector<Step>& steps) const;
  std::unique_ptr<Recording> record(const Program& program, Memory& memory) const;

 private:
  bool needs_fallback(const std::vector<Step>& steps) const;

  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Memory> staging_;
  std::unique_ptr<Memory> borrowed_;
  int64_t borrowed_bytes_ = 0;
  std::unique_ptr<Memory> fenced_;
  int64_t fenced_bytes_ = 0;
  Ranges fenced_pages_;
};

}  // namespace fusebench
