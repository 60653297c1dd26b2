// How a kernel's rows are dealt to threads.
#pragma once

#include "codegen/kernel.hpp"

namespace fusebench::codegen {

struct Schedule {
  struct Stage {
    int64_t team;  // threads that share a row: a power of two, or all of the block's
    /// Decode waits for memory once, so it loads everything before it reduces. Prefill leaves what the cache has
    /// anyway until it is needed, and has the registers for more blocks.
    bool loads_early;
  };

  int64_t threads;
  std::vector<Stage> stages;

  /// It depends on sizes alone, so every device gets the same source.
  explicit Schedule(const Kernel& kernel, int64_t max_threads = 1024);

  int64_t rows_per_block(size_t stage) const { return threads / stages[stage].team; }
  int64_t blocks(const Kernel& kernel) const;
};

/// Up to so many elements of a row, a thread keeps them in registers between its reductions. Longer rows are read
/// again.
constexpr int64_t kMostHeldElements = 16;

}  // namespace fusebench::codegen
