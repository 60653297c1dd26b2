// The calls that move elements, and their bounds with them.
#include <algorithm>

#include "core/parallel.hpp"
#include "reference/primitive.hpp"

namespace fusebench {
namespace {

using rounding::Bounded;

void copy_run(Expected& to, int64_t place, const Expected& from, int64_t first, int64_t count) {
  std::copy_n(from.value.begin() + first, count, to.value.begin() + place);
  std::copy_n(from.bound.begin() + first, count, to.bound.begin() + place);
}

void fill_run(Expected& tensor, int64_t first, int64_t count, Bounded element) {
  for (int64_t index = first; index < first + count; ++index) set_element(tensor, index, element);
}

Expected fill(const PrimitiveCall& call) {
  Expected result(call.shape);
  fill_run(result, 0, product(call.shape), {call.scalars.real("value"), 0});
  return result;
}

Expected repeat(const PrimitiveCall& call) {
  const Expected& part = call["a"];
  const int64_t columns = call.shape.back(), width = part.shape.back();
  Expected result(call.shape);
  parallel_for(product(call.shape) / columns, columns, [&](int64_t row) {
    const int64_t first = row_under(part.shape, call.shape, row) * width;
    for (int64_t column = 0; column < columns; column += width)
      copy_run(result, row * columns + column, part, first, width);
  });
  return result;
}

Expected concat(const PrimitiveCall& call) {
  const Expected &a = call["a"], &b = call["b"];
  const int64_t runs = product({call.shape.begin(), call.shape.begin() + call.scalars.integer("axis")});
  const int64_t first = product(a.shape) / runs, second = product(b.shape) / runs;
  Expected result(call.shape);
  parallel_for(runs, first + second, [&](int64_t run) {
    copy_run(result, run * (first + second), a, run * first, first);
    copy_run(result, run * (first + second) + first, b, run * second, second);
  });
  return result;
}

Dims without_last(const Dims& shape) { return {shape.begin(), shape.end() - 1}; }

Expected gather_rows(const PrimitiveCall& call) {
  const Expected &table = call["table"], &index = call["index"];
  const int64_t columns = call.shape.back();
  const Dims batches = without_last(table.shape);
  Expected result(call.shape);
  parallel_for(product(index.shape), columns, [&](int64_t row) {
    if (index.bound[row] > 0) return fill_run(result, row * columns, columns, kUnknown);
    const int64_t batch = row_under(batches, index.shape, row / index.shape.back());
    copy_run(result, row * columns, table, (batch * batches.back() + static_cast<int64_t>(index.value[row])) * columns,
             columns);
  });
  return result;
}

Expected scatter_rows(const PrimitiveCall& call) {
  const Expected &source = call["src"], &index = call["index"];
  const int64_t columns = call.shape.back(), slots = call.shape.end()[-2], count = index.shape.back();
  const Dims rows = without_last(source.shape);
  Expected result = call["dst"];
  for (int64_t batch = 0; batch < product(rows) / count; ++batch) {
    std::vector<bool> is_written(slots);
    const int64_t first = row_under(index.shape, rows, batch) * count;
    for (int64_t row = 0; row < count; ++row) {
      const auto slot = static_cast<int64_t>(index.value[first + row]);
      const int64_t place = (batch * slots + slot) * columns;
      // Of two writes to one row, either may win.
      is_written[slot] ? fill_run(result, place, columns, kUnknown)
                       : copy_run(result, place, source, (batch * count + row) * columns, columns);
      is_written[slot] = true;
    }
    const bool is_open =
        std::any_of(&index.bound[first], &index.bound[first] + count, [](float error) { return error > 0; });
    if (is_open) fill_run(result, batch * slots * columns, slots * columns, kUnknown);
  }
  return result;
}

const Registration<PrimitiveRule> kRules = {{"fill", {fill, true}},
                                            {"copy", {repeat, true}},
                                            {"cast", {repeat, true}},
                                            {"repeat", {repeat, true}},
                                            {"concat", {concat, true}},
                                            {"gather_rows", {gather_rows, true}},
                                            {"scatter_rows", {scatter_rows, true}}};

}  // namespace
}  // namespace fusebench
