// What the host side of every mask kernel needs to know about a step.
#pragma once

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/step.hpp"

namespace fusebench {

struct MaskSizes {
  int64_t rows, n_head, n_tokens, n_kv;
  int64_t choices;  // Q
  int64_t k;        // picks a row, given or to be selected
  int64_t block;    // 0 without blocks
  int64_t n_extra;

  explicit MaskSizes(const Step& step)
      : rows(step["out"].rows()),
        n_head(step["out"].shape[1]),
        n_tokens(step["out"].shape[2]),
        n_kv(step["out"].columns()),
        choices(step.has("blocks")  ? step["blocks"].shape[0]
                : step.has("score") ? step["score"].columns()
                                    : n_kv),
        k(step.has("picks") ? step["picks"].columns() : std::min(step.scalars.integer("k"), choices)),
        block(step.has("blocks") ? step["blocks"].columns() : 0),
        n_extra(step.has("extra") ? step["extra"].columns() : 0) {}
};

/// The GPU kernels write a row in 16-byte packs, aligned in memory; a row that starts between two spills into one more.
inline int64_t packs_per_row(const View& out) {
  const int64_t width = 16 / size_of(out.type);
  return ceil_div(out.columns() + (out.has_aligned_rows() ? 0 : width - 1), width);
}

/// How many packs each block takes, so that about `wanted_blocks` share the output, with at least `least` each.
inline int64_t packs_per_block(const View& out, int64_t wanted_blocks, int64_t least) {
  const int64_t parts = std::max<int64_t>(wanted_blocks / out.rows(), 1);
  return round_up(ceil_div(packs_per_row(out), parts), least);
}

constexpr int kManyThreads = 1024;
constexpr int kFewThreads = 512;

/// Of a block that selects. A short row is mostly barriers, which cost less with few threads, and hide behind a second
/// block's work. But the shortlist is only short while the threads' groups, four each, are at least 2k.
inline int64_t selection_threads(int64_t choices, int64_t k) {
  return choices > int64_t{16} * kFewThreads || k > int64_t{2} * kFewThreads ? kManyThreads : kFewThreads;
}

}  // namespace fusebench
