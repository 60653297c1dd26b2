#include "bench/check/judge.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "bench/check/poison.hpp"
#include "cases/random.hpp"

namespace fusebench {
namespace {

using testing::HasSubstr;

/// A large tensor of ones, each allowed 1e-6, in which element [3, 7] should be `wanted` and is `got`.
Verdict verdict_on(double got, double wanted = 1, Tolerance tolerance = {}) {
  constexpr int64_t kOdd = 3 * 50000 + 7;
  Expected expected(Dims{4, 50000});
  std::ranges::fill(expected.value, 1);
  std::ranges::fill(expected.bound, 1e-6F);
  expected.value[kOdd] = wanted;
  HostTensor tensor(DType::f32, expected.shape);
  fill(tensor, [&](int64_t index) { return index == kOdd ? got : 1; });
  return judge("y", tensor, expected, tolerance);
}

TEST(Judge, PassesWithinTheBound) {
  const Verdict verdict = verdict_on(1 + 0x1p-21);
  EXPECT_FALSE(verdict.failure);
  EXPECT_NEAR(verdict.max_error_ratio, 0.4768, 1e-3);
}

TEST(Judge, NamesOneElementThatNmseWouldHide) {
  const Verdict verdict = verdict_on(1.125);
  EXPECT_LT(verdict.nmse, 1e-7);
  EXPECT_THAT(verdict.failure.value_or(""), HasSubstr("y[3, 7], is 1.125, expected 1, bound 1e-06"));
}

TEST(Judge, NeverLetsAStrayNanOrInfinityPass) {
  for (const double got : {NAN, INFINITY, -INFINITY}) EXPECT_TRUE(verdict_on(got).failure) << got;
  EXPECT_TRUE(verdict_on(1, NAN).failure);
  EXPECT_TRUE(verdict_on(-INFINITY, INFINITY).failure);
}

TEST(Judge, AcceptsWhatTheInputsMakeInfiniteOrNan) {
  EXPECT_FALSE(verdict_on(NAN, NAN).failure);
  EXPECT_FALSE(verdict_on(INFINITY, INFINITY).failure);
  EXPECT_FALSE(verdict_on(INFINITY, 1e39).failure);
}

TEST(Judge, ReducedPrecisionWidensTheBoundButKeepsOne) {
  EXPECT_FALSE(verdict_on(1.008, 1, {Precision::reduced}).failure);
  EXPECT_TRUE(verdict_on(1.009, 1, {Precision::reduced}).failure);
}

/// One value, with a bound so wide that at reduced precision it allows 80%.
Verdict verdict_on_one(double got, double wanted, DType type, Tolerance tolerance) {
  Expected expected(Dims{1});
  expected.value[0] = wanted;
  expected.bound[0] = 1e-4F;
  HostTensor tensor(type, expected.shape);
  fill_with(tensor, got);
  return judge("y", tensor, expected, tolerance);
}

TEST(Judge, ReducedPrecisionExcusesNoGrossError) {
  EXPECT_FALSE(verdict_on_one(1.01, 1, DType::f32, {Precision::reduced}).failure);
  EXPECT_THAT(verdict_on_one(1.1, 1, DType::f32, {Precision::reduced}).failure.value_or(""), HasSubstr("NMSE"));
  EXPECT_FALSE(verdict_on_one(2e-5, 1e-5, DType::f32, {Precision::reduced}).failure) << "f32 would have passed";
}

TEST(Judge, PoisonIsNoAnswerEvenWhereNanIs) {
  Expected expected(Dims{1});
  expected.value[0] = NAN;
  expected.bound[0] = 0;
  HostTensor got(DType::f32, expected.shape);
  got.as<uint32_t>()[0] = poison::word_at(12345);
  EXPECT_TRUE(judge("y", got, expected).failure);
}

TEST(Judge, StoredAnswersMayBeRoundedToTheirType) {
  const Tolerance as_half = {.storage_roundoff = 0x1p-11};
  EXPECT_FALSE(verdict_on_one(7e4, 7e4, DType::f16, as_half).failure);
  EXPECT_TRUE(verdict_on_one(INFINITY, 6e4, DType::f16, as_half).failure);

  HostTensor wanted(DType::f32, {1});
  HostTensor stored(DType::f16, {1});
  fill_with(wanted, 0.1);
  fill_with(stored, 0.1);
  EXPECT_FALSE(judge("out", stored, Expected(wanted), as_half).failure);
  fill_with(stored, 0.1002);
  EXPECT_TRUE(judge("out", stored, Expected(wanted), as_half).failure);
}

TEST(Judge, ExactOutputsDifferByTheSignOfZero) {
  HostTensor wanted(DType::f16, {2});
  HostTensor got(DType::f16, {2});
  fill_with(wanted, -0.0);
  fill_with(got, 0.0);
  EXPECT_FALSE(judge("out", wanted, Expected(wanted)).failure);
  EXPECT_THAT(judge("out", got, Expected(wanted)).failure.value_or(""), HasSubstr("bits 0x8000"));
}

}  // namespace
}  // namespace fusebench
