// What the host side of every mask kernel needs to know about a step.
#pragma once

#include <algorithm>
#include <bit>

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

/// How blocks share the output. The first `whole_rows` take a row each; each later row is cut among several.
struct RowShares {
  int64_t whole_rows, packs_per_block, blocks_per_row, blocks, longest_share;

  /// About `wanted_blocks` share the rows that are cut, each with a multiple of `least` packs, up to `most`.
  RowShares(const View& out, int64_t whole, int64_t wanted_blocks, int64_t least, int64_t most = INT32_MAX)
      : whole_rows(whole) {
    const int64_t cut_rows = out.rows() - whole_rows;
    const int64_t parts = std::max<int64_t>(wanted_blocks / std::max<int64_t>(cut_rows, 1), 1);
    packs_per_block = std::min(round_up(ceil_div(packs_per_row(out), parts), least), most);
    blocks_per_row = ceil_div(packs_per_row(out), packs_per_block);
    blocks = whole_rows + cut_rows * blocks_per_row;
    longest_share = whole_rows > 0 ? packs_per_row(out) : packs_per_block;
  }

  bool has_one_pack_each(int64_t threads) const { return whole_rows == 0 && packs_per_block == threads; }
};

/// Blocks that share a row each repeat its selection, so only the rows of a last, short wave are cut. In clusters,
/// every row is cut among whole clusters, whose last blocks may have nothing to write.
inline RowShares selection_shares(const Step& step, int64_t multiprocessors, int64_t threads,
                                  int64_t cluster_blocks = 1) {
  const View& out = step["out"];
  if (cluster_blocks > 1) {
    const int64_t clusters_per_row = std::max<int64_t>(multiprocessors / cluster_blocks / out.rows(), 1);
    RowShares shares(out, 0, out.rows() * clusters_per_row * cluster_blocks, threads);
    shares.blocks_per_row = round_up(shares.blocks_per_row, cluster_blocks);
    shares.blocks = out.rows() * shares.blocks_per_row;
    return shares;
  }
  const int64_t whole_rows = packs_per_row(out) > threads ? out.rows() / multiprocessors * multiprocessors : 0;
  // Half the multiprocessors already read as fast as the L2 delivers.
  const bool is_mostly_reading = step["score"].bytes() > out.bytes();
  return {out, whole_rows, is_mostly_reading ? multiprocessors / 2 : multiprocessors, threads};
}

constexpr int kManyThreads = 1024, kFewThreads = 512, kFewestThreads = 128;

/// Of a block that selects, and then writes so many packs. A short row is mostly barriers, which cost less with few
/// threads. Where rows are many, small blocks let more of them share a multiprocessor, and one selects while another
/// writes. But the shortlist is only short while the threads' groups, four each, are at least 2k.
inline int64_t selection_threads(int64_t rows, int64_t choices, int64_t k, int64_t packs, int64_t multiprocessors) {
  const bool has_many_rows = rows > multiprocessors;
  const auto room = static_cast<int64_t>(std::bit_floor<uint64_t>(multiprocessors * kManyThreads / rows));
  const int64_t to_read = ceil_div(choices, has_many_rows ? 64 : 32);
  const int64_t to_write = std::min<int64_t>(packs / 32, kFewThreads / 2);
  const int64_t wanted = std::max({std::min<int64_t>(room, kFewThreads), ceil_div(k, 2), to_read, to_write});
  return std::clamp<int64_t>(static_cast<int64_t>(std::bit_ceil<uint64_t>(wanted)), kFewestThreads, kManyThreads);
}

}  // namespace fusebench
