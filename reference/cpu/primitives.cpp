#include <algorithm>
#include <array>
#include <cstring>

#include "core/kernels/map_step.hpp"
#include "core/parallel.hpp"
#include "reference/cpu/kernels.hpp"

namespace fusebench::cpu {
namespace {

/// Walks one row of an operand of any type.
struct Cursor {
  DType type = DType::f32;
  std::byte* start = nullptr;
  int64_t step = 0;

  Cursor() = default;
  Cursor(const View& view, std::byte* base, int64_t row)
      : type(view.type), start(base + view.row_offset(row)), step(view.stride.back() * size_of(view.type)) {}

  std::byte* at(int64_t column) const { return start + column * step; }
  float value(int64_t column) const {
    if (!start) return 0;
    return type == DType::f32 ? *reinterpret_cast<float*>(at(column))
                              : static_cast<float>(load_value(type, at(column)));
  }
  void set(int64_t column, float value) const {
    if (type != DType::f32) return store_value(type, at(column), value);
    *reinterpret_cast<float*>(at(column)) = value;
  }
  void move(int64_t column, const Cursor& from, int64_t from_column) const {
    if (type == DType::f16) {
      std::memcpy(at(column), from.at(from_column), 2);
    } else {
      std::memcpy(at(column), from.at(from_column), 4);
    }
  }
};

/// The row of an input that lies under row `row` of dst.
Cursor under(const std::optional<View>& input, const View& dst, std::byte* base, int64_t row) {
  if (!input) return {};
  int64_t own_row = 0;
  int64_t own_rows = 1;
  for (int axis = 2; axis >= 0; row /= dst.shape[axis--]) {
    own_row += row % dst.shape[axis] % input->shape[axis] * own_rows;
    own_rows *= input->shape[axis];
  }
  return {*input, base, own_row};
}

void map_run(const MapStep& map, std::byte* base, int64_t row, int64_t begin, int64_t end) {
  const Cursor dst(map.dst, base, row);
  const Cursor a = under(map.a, map.dst, base, row);
  const Cursor b = under(map.b, map.dst, base, row);
  const int64_t size = size_of(dst.type);
  if (map.op == host_math::op_copy && a.step == size && dst.step == size) {
    std::memcpy(dst.at(begin), a.at(begin), (end - begin) * size);
  } else if (map.op == host_math::op_copy || map.op == host_math::op_concat) {
    const int64_t split = map.b ? map.a->columns() : end;
    for (int64_t i = begin; i < end; ++i) dst.move(i, i < split ? a : b, i < split ? i : i - split);
  } else {
    for (int64_t i = begin; i < end; ++i)
      dst.set(i, host_math::map_value(map.op, a.value(i), b.value(i), map.first, map.second));
  }
}

int32_t index_at(const Cursor& indices, int64_t column) { return *reinterpret_cast<int32_t*>(indices.at(column)); }

void map(const Step& step, std::byte* base) {
  const MapStep plan(step);
  const int64_t columns = plan.dst.columns();
  parallel_pieces(plan.dst.elements(), 1, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin / columns; row * columns < end; ++row) {
      map_run(plan, base, row, std::max<int64_t>(begin - row * columns, 0), std::min(end - row * columns, columns));
    }
  });
}

void get_rows(const Step& step, std::byte* base) {
  const int64_t width = step.scalars.integer("width");
  const int64_t columns = step["dst"].columns();
  parallel_for(step["dst"].rows(), columns, [&](int64_t row) {
    const Cursor src(step["src"], base, row), index(step["index"], base, row), dst(step["dst"], base, row);
    for (int64_t i = 0; i < columns; ++i) dst.move(i, src, index_at(index, i / width) * width + i % width);
  });
}

void set_rows(const Step& step, std::byte* base) {
  const int64_t columns = step["src"].columns();
  parallel_for(step["src"].rows(), columns, [&](int64_t row) {
    const Cursor src(step["src"], base, row), index(step["index"], base, row), dst(step["dst"], base, row);
    for (int64_t i = 0; i < columns; ++i) dst.move(index_at(index, i), src, i);
  });
}

void cumsum(const Step& step, std::byte* base) {
  const Cursor src(step["src"], base, 0), dst(step["dst"], base, 0);
  double sum = 0;  // as wide a sum as a GPU's tree makes
  for (int64_t i = 0, count = step["dst"].columns(); i < count; ++i)
    dst.set(i, static_cast<float>(sum += src.value(i)));
}

const Registration<Kernel> kKernels = {
    {"get_rows", get_rows}, {"set_rows", set_rows}, {"cumsum", cumsum}, {"empty", [](const Step&, std::byte*) {}}};
const bool kIsRegistered = register_map_kernels<Kernel>(map);

}  // namespace
}  // namespace fusebench::cpu
