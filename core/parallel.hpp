#pragma once

#include <algorithm>
#include <cstdint>

#include "core/arithmetic.hpp"

namespace fusebench {

/// Calls `body(begin, end)` on all cores, for pieces that cover [0, count). `cost` is roughly the elements of work
/// behind each index; a loop too small to repay waking the threads stays on this one. `body` must not throw.
template <class Body>
void parallel_pieces(int64_t count, int64_t cost, const Body& body) {
  constexpr int64_t kPieceCost = 16384;
  const int64_t piece = ceil_div(kPieceCost, std::max<int64_t>(cost, 1));
  const int64_t pieces = ceil_div(count, piece);
  if (pieces <= 2) return body(0, count);
#pragma omp parallel for schedule(static)
  for (int64_t index = 0; index < pieces; ++index) body(index * piece, std::min(count, (index + 1) * piece));
}

template <class Body>
void parallel_for(int64_t count, int64_t cost, const Body& body) {
  parallel_pieces(count, cost, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) body(index);
  });
}

}  // namespace fusebench
