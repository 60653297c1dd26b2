#include "cases/arena.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"

namespace fusebench {
namespace {

/// A tensor of one huge token would otherwise triple.
constexpr int64_t kLongestReach = 64 * kMiB;

}  // namespace

View Arena::place(View view, int64_t reach, int64_t alignment) {
  const int64_t unit = page_bytes_ > 0 ? page_bytes_ : kBufferAlignment;
  const int64_t guard = round_up(kGuardBytes + std::min(reach, kLongestReach), unit);
  const int64_t bytes = view.extent().end;
  int64_t start = blocks_.empty() ? guard : size() + std::max<int64_t>(guard - blocks_.back().guard, 0);
  if (page_bytes_ > 0) start += round_up(bytes, page_bytes_) - round_up(bytes, alignment);
  blocks_.push_back({{start, round_up(start + bytes, unit)}, guard});
  view.offset += start;
  return view;
}

int64_t Arena::size() const { return blocks_.empty() ? 0 : blocks_.back().bytes.end + blocks_.back().guard; }

int64_t Arena::guard_at(int64_t offset) const {
  if (page_bytes_ > 0) return 0;
  return std::ranges::partition_point(blocks_, [&](const Block& block) { return block.bytes.end <= offset; })->guard;
}

int64_t Arena::longest_reach() const { return std::ranges::max(blocks_, {}, &Block::guard).guard - kGuardBytes; }

std::vector<ByteRange> Arena::mapped_pages() const {
  std::vector<ByteRange> pages;
  pages.reserve(blocks_.size());
  for (const Block& block : blocks_) pages.push_back({block.bytes.begin / page_bytes_ * page_bytes_, block.bytes.end});
  return pages;
}

}  // namespace fusebench
