#pragma once

#include <cstdint>
#include <vector>

#include "core/dtype.hpp"

namespace fusebench {

using Dims = std::vector<int64_t>;

/// As many axes as a plug-in can be given.
constexpr int kMaxRank = 5;

int64_t product(const Dims& dims);

/// The coordinates of the `index`th element in row-major order.
Dims coordinates_of(int64_t index, const Dims& shape);

struct ByteRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool overlaps(const ByteRange& other) const { return begin < other.end && other.begin < end; }
  bool operator==(const ByteRange&) const = default;
};

/// Where a tensor lies in a block of memory. Shapes are row-major. A stride of 0 repeats an element.
struct View {
  DType type = DType::f32;
  int64_t offset = 0;  // bytes
  Dims shape;
  Dims stride;  // elements

  static View dense(DType type, Dims shape, int64_t offset = 0);

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t elements() const { return product(shape); }
  int64_t bytes() const { return elements() * size_of(type); }
  int64_t columns() const { return shape.back(); }
  int64_t rows() const { return elements() / columns(); }

  /// From the first element to the end of the last, gaps included.
  ByteRange extent() const;
  /// The byte offset of the `row`th row, counting rows over all axes but the last.
  int64_t row_offset(int64_t row) const;

  bool is_dense() const;
  /// Whether each row is contiguous and starts at a multiple of `bytes`.
  bool has_aligned_rows(int64_t bytes = 16) const;
  /// Whether each row is also a whole number of such words.
  bool is_vectorizable(int64_t bytes = 16) const;

  View slice(int axis, int64_t first, int64_t count) const;
  /// Fixes one coordinate and drops its axis.
  View select(int axis, int64_t index) const;
  /// Inserts an axis along which the tensor repeats.
  View broadcast(int axis, int64_t size) const;
  /// Inserts leading axes of 1.
  View with_rank(int wanted) const;
  View transposed(int axis, int other) const;
  /// The view must be dense.
  View reshaped(Dims new_shape) const;

  bool operator==(const View&) const = default;
};

}  // namespace fusebench
