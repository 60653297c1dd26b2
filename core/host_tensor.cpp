#include "core/host_tensor.hpp"

#include <cstring>

#include "core/parallel.hpp"

namespace fusebench {
namespace {

/// Calls `move(dense offset, strided offset, bytes)` for each contiguous run of the view.
template <class Move>
void for_each_run(const View& view, const Move& move) {
  const int64_t size = size_of(view.type);
  if (view.is_dense()) {
    return parallel_pieces(view.elements(), 1, [&](int64_t begin, int64_t end) {
      move(begin * size, view.offset + begin * size, (end - begin) * size);
    });
  }
  const int64_t run = view.stride.back() == 1 ? view.columns() : 1;
  parallel_for(view.rows(), view.columns(), [&](int64_t row) {
    const int64_t start = view.row_offset(row);
    for (int64_t column = 0; column < view.columns(); column += run) {
      move((row * view.columns() + column) * size, start + column * view.stride.back() * size, run * size);
    }
  });
}

}  // namespace

void scatter(const HostTensor& tensor, const View& view, std::byte* memory) {
  for_each_run(view, [&](int64_t dense, int64_t strided, int64_t bytes) {
    std::memcpy(memory + strided, tensor.bytes.data() + dense, bytes);
  });
}

HostTensor gather(const View& view, const std::byte* memory) {
  HostTensor tensor(view.type, view.shape);
  for_each_run(view, [&](int64_t dense, int64_t strided, int64_t bytes) {
    std::memcpy(tensor.bytes.data() + dense, memory + strided, bytes);
  });
  return tensor;
}

}  // namespace fusebench
