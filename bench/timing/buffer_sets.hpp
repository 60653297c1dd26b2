#pragma once

#include "bench/check/answer_key.hpp"
#include "bench/check/memory_image.hpp"

namespace fusebench {

/// Copies of one problem's buffers, side by side in a larger allocation.
class BufferSets {
 public:
  /// What `count` sets take, where a set with its scratch is `set_bytes`.
  static int64_t bytes_needed(int64_t set_bytes, int64_t count) { return (count + 1) * set_bytes; }

  BufferSets(DeviceLink& link, AnswerKey& key, Memory& memory, int64_t start, int64_t set_bytes, int64_t count);

  int64_t count() const { return count_; }
  int64_t base(int64_t set) const { return start_ + set * set_bytes_; }

  /// Puts the inputs and the poison back.
  void reset(const std::vector<int64_t>& sets);
  Verdict judge(const std::vector<int64_t>& sets, const Allowance& allowance);

 private:
  DeviceLink& link_;
  AnswerKey& key_;
  Memory& memory_;
  MemoryImage image_;
  int64_t start_;
  int64_t set_bytes_;
  int64_t count_;  // one more follows them, which never runs, and from which they are reset
};

/// Reads enough of the memory at `offset` to clear an L2 of this size.
Step eviction(int64_t offset, int64_t l2_bytes);

}  // namespace fusebench
