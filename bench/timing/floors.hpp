// The least time that any kernel could take for an op's work, as chains to time beside it.
#pragma once

#include <optional>

#include "bench/check/device_link.hpp"
#include "cases/chain.hpp"

namespace fusebench {

class Floors {
 public:
  Floors(const Problem& problem, const Work& work, const DeviceLink& link);

  /// Of the problem and the floors' buffers together.
  int64_t memory_bytes() const { return chain_.memory_bytes(); }
  /// False where the backend has no kernel for it, and a plain copy stands in, which a good kernel may beat.
  bool has_own_kernel() const { return has_own_kernel_; }

  /// These are empty where the backend cannot run them, or they cannot matter.
  const std::vector<Step>& launch() const { return launch_; }
  const std::vector<Step>& arithmetic() const { return arithmetic_; }
  /// Ways to move the op's bytes. Which is the fastest depends on the size and on the cache.
  const std::vector<Step>& ways_to_move() const { return chain_.steps(); }

 private:
  Chain chain_;
  bool has_own_kernel_ = false;
  std::vector<Step> launch_;
  std::vector<Step> arithmetic_;
};

}  // namespace fusebench
