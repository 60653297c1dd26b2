// A number in a model's graph, at decode and at prefill.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace fusebench::ggml {

constexpr int64_t kPrefillTokens = 512;

/// Why a node cannot go into a chain file.
struct Inexpressible : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Size {
  int64_t decode = 0;
  int64_t prefill = 0;

  Size(int64_t both = 0) : decode(both), prefill(both) {}  // NOLINT(google-explicit-constructor)
  Size(int64_t at_decode, int64_t at_prefill) : decode(at_decode), prefill(at_prefill) {}

  /// Whether it is a·n_tokens + b.
  bool is_linear() const { return (prefill - decode) % (kPrefillTokens - 1) == 0; }
  bool divides(Size whole) const { return decode > 0 && prefill > 0 && whole / *this * *this == whole; }
  /// "3 * n_tokens + 1". Throws Inexpressible.
  std::string text() const;

  friend Size operator+(Size a, Size b) { return {a.decode + b.decode, a.prefill + b.prefill}; }
  friend Size operator-(Size a, Size b) { return {a.decode - b.decode, a.prefill - b.prefill}; }
  friend Size operator*(Size a, Size b) { return {a.decode * b.decode, a.prefill * b.prefill}; }
  friend Size operator/(Size a, Size b) { return {a.decode / b.decode, a.prefill / b.prefill}; }
  bool operator==(const Size&) const = default;
};

/// Row-major, as in chain files.
using Shape = std::vector<Size>;

Size elements_of(const Shape& shape);
/// "[n_tokens, 64]"
std::string text_of(const Shape& shape);

/// Which elements of a contiguous tensor a view shows.
struct Window {
  Shape shape;
  Shape strides;
  Size offset;

  static Window dense(const Shape& shape);
  bool is_dense() const { return has_same_elements(dense(shape)); }
  /// In the same order, from their own offsets on.
  bool has_same_elements(const Window& other) const;
};

/// The plainest calls that give this window on `name`, which has the shape `whole`.
std::string view_text(const std::string& name, const Shape& whole, const Window& window);

}  // namespace fusebench::ggml
