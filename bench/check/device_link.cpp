#include "bench/check/device_link.hpp"

#include <algorithm>

#include "bench/check/host_fallback.hpp"
#include "core/arithmetic.hpp"
#include "core/host_memory.hpp"

namespace fusebench {
namespace {

constexpr int64_t kStagingBytes = 32 * kMiB;

/// Batches that each fit the staging buffer. `from` is the place in the image, and `to` the place in the buffer.
std::vector<std::vector<CopyRange>> batches_of(const Ranges& ranges) {
  std::vector<std::vector<CopyRange>> batches;
  int64_t used = kStagingBytes;
  for (ByteRange range : ranges) {
    while (range.size() > 0) {
      if (used == kStagingBytes) {
        batches.emplace_back();
        used = 0;
      }
      const int64_t bytes = std::min(range.size(), kStagingBytes - used);
      batches.back().push_back({used, range.begin, bytes});
      used += bytes;
      range.begin += bytes;
    }
  }
  return batches;
}

}  // namespace

Ranges merged(Ranges ranges) {
  std::ranges::sort(ranges, {}, &ByteRange::begin);
  Ranges result;
  for (const ByteRange& range : ranges) {
    if (result.empty() || range.begin > result.back().end) result.push_back(range);
    result.back().end = std::max(result.back().end, range.end);
  }
  return result;
}

DeviceLink::DeviceLink(std::unique_ptr<Backend> backend)
    : backend_(std::move(backend)), staging_(backend_->allocate(kStagingBytes, Place::host)) {}

Memory& DeviceLink::borrow_memory(int64_t bytes) {
  constexpr int64_t kLeastBytes = 16 * kMiB;
  if (!borrowed_ || bytes > borrowed_bytes_ || 4 * std::max(bytes, kLeastBytes) < borrowed_bytes_) {
    borrowed_.reset();
    // Rounded up, so that the next variant's scratch fits too.
    borrowed_bytes_ = std::max(bytes, std::min(round_up(bytes + 1, kLeastBytes), device().memory_bytes));
    borrowed_ = backend_->allocate(borrowed_bytes_, Place::device);
  }
  return *borrowed_;
}

Memory& DeviceLink::borrow_fenced_memory(int64_t bytes, const Ranges& mapped) {
  // Further pages may be mapped, if they lie past the last guard.
  const auto [wanted, further] = std::ranges::mismatch(mapped, fenced_pages_);
  if (!fenced_ || wanted != mapped.end() || (further == fenced_pages_.end() ? fenced_bytes_ : further->begin) < bytes) {
    fenced_.reset();
    fenced_ = backend_->allocate_fenced(fenced_bytes_ = bytes, fenced_pages_ = mapped);
  }
  return *fenced_;
}

void DeviceLink::upload(Memory& memory, int64_t base, const std::byte* image, const Ranges& ranges) {
  for (std::vector<CopyRange>& batch : batches_of(ranges)) {
    for (CopyRange& piece : batch) {
      parallel_copy(staging_->mapped() + piece.to, image + piece.from, piece.bytes);
      piece = {base + piece.from, piece.to, piece.bytes};
    }
    backend_->copy(memory, *staging_, batch);
  }
}

void DeviceLink::download(Memory& memory, int64_t base, std::byte* image, const Ranges& ranges) {
  for (std::vector<CopyRange>& batch : batches_of(ranges)) {
    for (CopyRange& piece : batch) piece.from += base;
    backend_->copy(*staging_, memory, batch);
    for (const CopyRange& piece : batch)
      parallel_copy(image + piece.from - base, staging_->mapped() + piece.to, piece.bytes);
  }
}

bool DeviceLink::needs_fallback(const std::vector<Step>& steps) const {
  return !backend_->runs_host_steps() && std::ranges::any_of(steps, &Step::on_host);
}

void DeviceLink::require_support(const std::vector<Step>& steps) const {
  if (needs_fallback(steps)) return require_fallback_support(*backend_, steps);
  backend_->require_support(steps);
}

std::unique_ptr<Recording> DeviceLink::record(const Program& program, Memory& memory) const {
  if (needs_fallback(program.steps)) return record_with_fallback(*backend_, program, memory);
  return backend_->record(program, memory);
}

}  // namespace fusebench
