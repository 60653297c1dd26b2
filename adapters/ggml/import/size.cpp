#include "adapters/ggml/import/size.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <optional>

namespace fusebench::ggml {
namespace {

/// Sizes and strides at decode or at prefill, fastest first, with axes of 1 left out and neighbours joined.
std::vector<std::pair<int64_t, int64_t>> runs_of(const Window& window, int64_t Size::*batch) {
  std::vector<std::pair<int64_t, int64_t>> runs;
  for (size_t axis = window.shape.size(); axis-- > 0;) {
    const int64_t size = window.shape[axis].*batch, stride = window.strides[axis].*batch;
    if (size == 1) continue;
    if (runs.empty() || runs.back().first * runs.back().second != stride) runs.emplace_back(1, stride);
    runs.back().first *= size;
  }
  return runs;
}

std::string reshaped(const std::string& text, const Shape& from, const Shape& to) {
  return from == to ? text : fmt::format("reshape({}, {})", text, text_of(to));
}

std::optional<std::string> as_slice(const std::string& name, const Shape& whole, const Window& window) {
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    Window slice = Window::dense(whole);
    const Size others = elements_of(whole) / whole[axis];
    if (!others.divides(elements_of(window.shape)) || !slice.strides[axis].divides(window.offset)) continue;
    const Size start = window.offset / slice.strides[axis], count = elements_of(window.shape) / others;
    const Size room = whole[axis] - start - count;
    slice.shape[axis] = count;
    if (std::min(room.decode, room.prefill) >= 0 && slice.has_same_elements(window))
      return reshaped(fmt::format("slice({}, {}, {}, {})", name, axis, start.text(), count.text()), slice.shape,
                      window.shape);
  }
  return std::nullopt;
}

std::optional<std::string> as_permutation(const std::string& name, const Shape& whole, const Window& window) {
  const Window before = Window::dense(whole);
  std::vector<size_t> axes(whole.size());
  std::iota(axes.begin(), axes.end(), 0);
  while (window.offset == 0 && std::ranges::next_permutation(axes).found) {
    Window after;
    for (const size_t axis : axes)
      after.shape.push_back(before.shape[axis]), after.strides.push_back(before.strides[axis]);
    if (after.has_same_elements(window))
      return reshaped(fmt::format("permute({}, [{}])", name, fmt::join(axes, ", ")), after.shape, window.shape);
  }
  return std::nullopt;
}

}  // namespace

std::string Size::text() const {
  if (!is_linear()) throw Inexpressible("a size does not grow in line with the tokens");
  const int64_t slope = (prefill - decode) / (kPrefillTokens - 1), rest = decode - slope;
  if (slope == 0) return std::to_string(rest);
  return fmt::format("{}n_tokens{}", slope == 1 ? "" : fmt::format("{} * ", slope),
                     rest == 0 ? "" : fmt::format(" {} {}", rest < 0 ? '-' : '+', std::abs(rest)));
}

Size elements_of(const Shape& shape) { return std::accumulate(shape.begin(), shape.end(), Size(1), std::multiplies()); }

std::string text_of(const Shape& shape) {
  std::vector<std::string> sizes(shape.size());
  std::ranges::transform(shape, sizes.begin(), &Size::text);
  return fmt::format("[{}]", fmt::join(sizes, ", "));
}

Window Window::dense(const Shape& shape) {
  Window window{shape, Shape(shape.size()), 0};
  std::exclusive_scan(shape.rbegin(), shape.rend(), window.strides.rbegin(), Size(1), std::multiplies());
  return window;
}

bool Window::has_same_elements(const Window& other) const {
  return runs_of(*this, &Size::decode) == runs_of(other, &Size::decode) &&
         runs_of(*this, &Size::prefill) == runs_of(other, &Size::prefill);
}

std::string view_text(const std::string& name, const Shape& whole, const Window& window) {
  if (window.offset == 0 && window.has_same_elements(Window::dense(whole))) return reshaped(name, whole, window.shape);
  for (const auto attempt : {as_slice, as_permutation}) {
    if (std::optional<std::string> text = attempt(name, whole, window)) return *text;
  }
  return fmt::format("view({}, {}, {}, {})", name, text_of(window.shape), text_of(window.strides),
                     window.offset.text());
}

}  // namespace fusebench::ggml
