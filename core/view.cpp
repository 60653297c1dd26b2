#include "core/view.hpp"

#include <functional>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace fusebench {

int64_t product(const Dims& dims) { return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies()); }

Dims coordinates_of(int64_t index, const Dims& shape) {
  Dims coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) coordinates[axis] = index % shape[axis];
  return coordinates;
}

View View::dense(DType type, Dims shape, int64_t offset) {
  Dims stride(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), stride.rbegin(), int64_t{1}, std::multiplies());
  return {type, offset, std::move(shape), std::move(stride)};
}

ByteRange View::extent() const {
  int64_t last = 0;
  for (int axis = 0; axis < rank(); ++axis) last += (shape[axis] - 1) * stride[axis];
  return {offset, offset + (last + 1) * size_of(type)};
}

int64_t View::row_offset(int64_t row) const {
  int64_t element = 0;
  for (int axis = rank() - 1; axis-- > 0; row /= shape[axis]) element += row % shape[axis] * stride[axis];
  return offset + element * size_of(type);
}

bool View::is_dense() const {
  int64_t expected = 1;
  for (int axis = rank(); axis-- > 0; expected *= shape[axis]) {
    if (shape[axis] > 1 && stride[axis] != expected) return false;
  }
  return true;
}

bool View::has_aligned_rows(int64_t bytes) const {
  for (int axis = 0; axis + 1 < rank(); ++axis) {
    if (shape[axis] > 1 && stride[axis] * size_of(type) % bytes != 0) return false;
  }
  return offset % bytes == 0 && (stride.back() == 1 || columns() == 1);
}

bool View::is_vectorizable(int64_t bytes) const {
  return has_aligned_rows(bytes) && columns() * size_of(type) % bytes == 0;
}

View View::slice(int axis, int64_t first, int64_t count) const {
  View result = *this;
  result.offset += first * stride[axis] * size_of(type);
  result.shape[axis] = count;
  return result;
}

View View::select(int axis, int64_t index) const {
  View result = slice(axis, index, 1);
  result.shape.erase(result.shape.begin() + axis);
  result.stride.erase(result.stride.begin() + axis);
  return result;
}

View View::broadcast(int axis, int64_t size) const {
  View result = *this;
  result.shape.insert(result.shape.begin() + axis, size);
  result.stride.insert(result.stride.begin() + axis, 0);
  return result;
}

View View::with_rank(int wanted) const {
  View result = *this;
  while (result.rank() < wanted) result = result.broadcast(0, 1);
  return result;
}

View View::transposed(int axis, int other) const {
  View result = *this;
  std::swap(result.shape[axis], result.shape[other]);
  std::swap(result.stride[axis], result.stride[other]);
  return result;
}

View View::reshaped(Dims new_shape) const {
  if (!is_dense() || product(new_shape) != elements()) throw std::logic_error("this view cannot be reshaped");
  return dense(type, std::move(new_shape), offset);
}

}  // namespace fusebench
