// A foreign top-k may choose among equal scores as it likes, and in nothing else.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "cases/op.hpp"
#include "reference/reference.hpp"

namespace fusebench {
namespace {

constexpr double kDropped = -HUGE_VAL;

HostTensor row_of(const std::vector<double>& values, DType type = DType::f32) {
  HostTensor tensor(type, {1, 1, 1, std::ssize(values)});
  for (int64_t index = 0; index < tensor.elements(); ++index) store_value(type, tensor.element(index), values[index]);
  return tensor;
}

bool is_valid(const Tensors& inputs, int64_t k, const std::vector<double>& answer) {
  const HostTensor out = row_of(answer);
  const Tensors seen = {{"out", out}};
  const std::optional<HostTensor> nearest =
      reference(find_op("top_k_select_mask"), {{"k", k}}, inputs, {}, &seen).at("out").exact;
  return nearest && std::ranges::equal(nearest->bytes, out.bytes);
}

TEST(Ties, AnyChoiceAmongEqualScoresIsValidAndNoOther) {
  const Tensors inputs = {{"score", row_of({5, 5, 9, 5, 1})}, {"mask", row_of({-1, -2, -3, -4, -5})}};
  EXPECT_TRUE(is_valid(inputs, 2, {-1, kDropped, -3, kDropped, kDropped}));
  EXPECT_TRUE(is_valid(inputs, 2, {kDropped, kDropped, -3, -4, kDropped}));
  EXPECT_FALSE(is_valid(inputs, 2, {-1, -2, kDropped, kDropped, kDropped})) << "ties crowded out the largest";
  EXPECT_FALSE(is_valid(inputs, 2, {-1, -2, -3, kDropped, kDropped})) << "one too many";
  EXPECT_FALSE(is_valid(inputs, 2, {kDropped, kDropped, -3, kDropped, kDropped})) << "one too few";
  EXPECT_FALSE(is_valid(inputs, 2, {kDropped, kDropped, -3, kDropped, -5})) << "a smaller score";
}

TEST(Ties, AChosenBlockIsKeptWholeUnlessTheMaskHidesIt) {
  HostTensor blocks = row_of({0, 1, 2, 3, 4, 5}, DType::i32);
  blocks.shape = {3, 2};
  const Tensors inputs = {
      {"score", row_of({7, 7, 7})}, {"blocks", blocks}, {"mask", row_of({0, 0, 0, 0, kDropped, kDropped})}};
  EXPECT_TRUE(is_valid(inputs, 1, {kDropped, kDropped, 0, 0, kDropped, kDropped}));
  EXPECT_TRUE(is_valid(inputs, 1, std::vector(6, kDropped)));
  EXPECT_FALSE(is_valid(inputs, 1, {kDropped, 0, 0, kDropped, kDropped, kDropped}));
}

}  // namespace
}  // namespace fusebench
