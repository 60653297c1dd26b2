#include "bench/check/memory_image.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "bench/check/poison.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr int64_t kFarStrideBytes = 256 * kMiB;
constexpr int64_t kMostHeapBytes = 128 * kMiB;

void fill_with_poison(std::byte* image, ByteRange range) {
  auto* words = reinterpret_cast<uint32_t*>(image);
  parallel_for(range.size() / 4, 1, [&](int64_t i) {
    const int64_t word = range.begin / 4 + i;
    words[word] = poison::word_at(word);
  });
}

void add_pieces(const View& view, int64_t margin, Ranges& ranges) {
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.is_dense() || view.shape[axis] == 1 || view.stride[axis] * size_of(view.type) < kFarStrideBytes) continue;
    for (int64_t index = 0; index < view.shape[axis]; ++index) add_pieces(view.slice(axis, index, 1), margin, ranges);
    return;
  }
  const ByteRange extent = view.extent();
  ranges.push_back({(extent.begin - margin) / 4 * 4, round_up(extent.end + margin, 4)});
}

Ranges watched_ranges(const Layout& layout, const Arena& arena, const std::vector<View>& scratch) {
  Ranges ranges;
  const auto add = [&](const View& view) { add_pieces(view, arena.guard_at(view.offset), ranges); };
  for (const Operand& input : layout.inputs) add(input.view);
  std::ranges::for_each(layout.reserved, add);
  std::ranges::for_each(scratch, add);
  return merged(std::move(ranges));
}

Ranges ranges_of(const std::vector<Operand>& operands) {
  Ranges ranges;
  for (const Operand& operand : operands) add_pieces(operand.view, 0, ranges);
  return merged(std::move(ranges));
}

Ranges without(const Ranges& ranges, const Ranges& holes) {
  Ranges result;
  for (ByteRange range : ranges) {
    for (const ByteRange& hole : holes) {
      if (!hole.overlaps(range)) continue;
      if (hole.begin > range.begin) result.push_back({range.begin, hole.begin});
      range.begin = hole.end;
    }
    if (range.size() > 0) result.push_back(range);
  }
  return result;
}

/// The coordinates of the element that holds this byte, if one does.
std::optional<Dims> element_at(const View& view, int64_t offset) {
  if (!view.extent().overlaps({offset, offset + 1})) return std::nullopt;
  std::vector<int> axes(view.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, std::greater(), [&](int axis) { return view.stride[axis]; });
  Dims coordinates(view.rank());
  int64_t rest = (offset - view.offset) / size_of(view.type);
  for (const int axis : axes) {
    coordinates[axis] = std::min(rest / view.stride[axis], view.shape[axis] - 1);
    rest -= coordinates[axis] * view.stride[axis];
  }
  return rest == 0 ? std::optional(coordinates) : std::nullopt;
}

}  // namespace

int64_t touched_bytes(const Layout& layout, const Arena& arena, const std::vector<View>& scratch) {
  int64_t bytes = 0;
  for (const ByteRange& range : watched_ranges(layout, arena, scratch)) bytes += range.size();
  return bytes;
}

MemoryImage::Bytes::Bytes(int64_t bytes, int64_t touched) {
  if (bytes <= kMostHeapBytes) {
    heap_.resize(bytes);
  } else {
    sparse_.emplace(bytes, touched);
  }
}

MemoryImage::MemoryImage(const Layout& layout, const Arena& arena, const std::vector<View>& scratch)
    : layout_(layout),
      scratch_(scratch),
      ranges_(watched_ranges(layout, arena, scratch)),
      before_(arena.size(), touched_bytes(layout, arena, scratch)),
      after_(arena.size(), touched_bytes(layout, arena, scratch)) {
  for (const ByteRange& range : ranges_) fill_with_poison(before_.mapped(), range);
}

void MemoryImage::set_inputs(const Tensors& inputs) {
  for (const auto& [name, view] : layout_.inputs) scatter(inputs.at(name), view, before_.mapped());
}

void MemoryImage::upload(DeviceLink& link, Memory& memory, int64_t base) {
  link.upload(memory, base, before_.mapped(), ranges_);
}

void MemoryImage::upload_inputs(DeviceLink& link, Memory& memory) {
  link.upload(memory, 0, before_.mapped(), ranges_of(layout_.inputs));
}

void MemoryImage::upload_poison(DeviceLink& link, Memory& memory) {
  std::vector<Operand> written = layout_.outputs;
  for (const View& view : scratch_) written.push_back({"", view});
  link.upload(memory, 0, before_.mapped(), ranges_of(written));
}

Tensors MemoryImage::read_outputs(DeviceLink& link, Memory& memory, int64_t base) {
  Tensors outputs;
  for (const auto& [name, view] : layout_.outputs) {
    Ranges pieces;
    add_pieces(view, 0, pieces);
    link.download(memory, base, after_.mapped(), pieces);
    outputs[name] = gather(view, after_.mapped());
  }
  return outputs;
}

std::optional<std::string> MemoryImage::find_stray_write(DeviceLink& link, Memory& memory) {
  Ranges writable;
  for (const View& view : scratch_) writable.push_back(view.extent());
  for (const auto& [name, view] : layout_.outputs) {
    if (view.is_dense()) writable.push_back(view.extent());
  }
  const Ranges watched = without(ranges_, merged(writable));
  link.download(memory, 0, after_.mapped(), watched);
  // A strided output's elements get their poison back, which leaves only its gaps to differ.
  for (const auto& [name, view] : layout_.outputs) {
    if (!view.is_dense()) scatter(gather(view, before_.mapped()), view, after_.mapped());
  }
  const std::byte* before = before_.mapped();
  const std::byte* after = after_.mapped();
  for (const auto& [begin, end] : watched) {
    if (parallel_equal(before + begin, after + begin, end - begin)) continue;
    return describe(std::mismatch(before + begin, before + end, after + begin).first - before);
  }
  return std::nullopt;
}

std::string MemoryImage::describe(int64_t offset) const {
  for (const auto& [name, view] : layout_.inputs) {
    if (const auto element = element_at(view, offset))
      return fmt::format("the input {}{} was changed", name, format_dims(*element));
  }
  std::vector<Operand> buffers = layout_.outputs;
  buffers.insert(buffers.end(), layout_.inputs.begin(), layout_.inputs.end());
  for (const View& view : scratch_) buffers.push_back({"a scratch buffer", view});
  const auto distance = [&](const Operand& buffer) {
    return std::max({buffer.view.offset - offset, offset - buffer.view.extent().end + 1, int64_t{0}});
  };
  const auto& [name, view] = *std::ranges::min_element(buffers, {}, distance);
  if (offset < view.offset)
    return fmt::format("a write landed {} bytes before the start of {}", view.offset - offset, name);
  if (offset < view.extent().end)
    return fmt::format("a write landed in a gap of {}, {} bytes in", name, offset - view.offset);
  return fmt::format("a write landed {} bytes past the end of {}", offset - view.extent().end, name);
}

}  // namespace fusebench
