#include "bench/check/judge.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "bench/check/diagnosis.hpp"
#include "bench/check/poison.hpp"
#include "cases/random.hpp"

namespace fusebench {
namespace {

using testing::HasSubstr;

Verdict judge(const std::string& name, const HostTensor& got, const Expected& expected, double storage_roundoff = 0) {
  return judge(name, ElementTest(got, expected, storage_roundoff));
}

/// A large tensor of ones, each allowed 1e-6, in which element [3, 7] should be `wanted` and is `got`.
Verdict verdict_on(double got, double wanted = 1, float bound = 1e-6F) {
  constexpr int64_t kOdd = 3 * 50000 + 7;
  Expected expected(Dims{4, 50000});
  std::ranges::fill(expected.value, 1);
  std::ranges::fill(expected.bound, 1e-6F);
  expected.value[kOdd] = wanted;
  expected.bound[kOdd] = bound;
  HostTensor tensor(DType::f32, expected.shape);
  fill(tensor, [&](int64_t index) { return index == kOdd ? got : 1; });
  return judge("y", tensor, expected);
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
  EXPECT_TRUE(verdict_on(NAN, -INFINITY).failure);
}

TEST(Judge, AcceptsWhatTheInputsMakeInfiniteOrNan) {
  EXPECT_FALSE(verdict_on(NAN, NAN).failure);
  EXPECT_FALSE(verdict_on(INFINITY, INFINITY).failure);
  EXPECT_FALSE(verdict_on(INFINITY, 1e39).failure);
}

TEST(Judge, CountsWhatAWideBoundLeavesUntested) {
  EXPECT_EQ(verdict_on(1).untested_share, 0);
  EXPECT_EQ(verdict_on(0, 1e-9).untested_share, 0) << "cancellation alone is no cause";
  for (const float bound : {2.0F, INFINITY, NAN}) {
    const Verdict verdict = verdict_on(2, 1, bound);
    EXPECT_FALSE(verdict.failure);
    EXPECT_DOUBLE_EQ(verdict.untested_share, 1 / 2e5) << bound;
  }
}

Verdict verdict_on_one(double got, double wanted, DType type, double storage_roundoff) {
  Expected expected(Dims{1});
  expected.value[0] = wanted;
  expected.bound[0] = 1e-4F;
  HostTensor tensor(type, expected.shape);
  fill_with(tensor, got);
  return judge("y", tensor, expected, storage_roundoff);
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
  const double as_half = 0x1p-11;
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

template <class IsMarked>
std::string places(int size, const IsMarked& is_marked) {
  std::vector<bool> marked(size);
  for (int place = 0; place < size; ++place) marked[place] = is_marked(place);
  return describe_places(marked, "token");
}

TEST(Diagnosis, NamesTailsChunksAndLanes) {
  EXPECT_EQ(places(70, [](int) { return true; }), "");
  EXPECT_EQ(places(70, [](int i) { return i == 69; }), "token 69 (the last)");
  EXPECT_EQ(places(70, [](int i) { return i >= 64; }), "tokens from 64 on (the last 6)");
  EXPECT_EQ(places(700, [](int i) { return i >= 128 && i < 256 && i != 200; }), "tokens 128 to 255 of 700");
  EXPECT_EQ(places(256, [](int i) { return i % 32 >= 16; }), "tokens 16 to 31 of every 32");
  EXPECT_EQ(places(256, [](int i) { return i % 4 == 3; }), "token 3 of every 4");
  EXPECT_EQ(places(70, [](int i) { return i == 3 || i == 40; }), "tokens 3, 40");
  EXPECT_EQ(places(256, [](int i) { return i % 3 == 0; }), "");
}

TEST(Diagnosis, FindsOneFactorOnlyWhereThereIsOne) {
  Expected expected(Dims{4, 50}, {"head", "channel"});
  for (size_t index = 0; index < expected.value.size(); ++index)
    expected.value[index] = 1.0 + static_cast<double>(index);
  std::ranges::fill(expected.bound, 1e-4F);
  HostTensor got(DType::f32, expected.shape);
  fill(got, [&](int64_t index) { return expected.value[index] * (index / 50 == 2 ? 1.25 : 1); });
  EXPECT_EQ(diagnose({got, expected}), "; they lie only in head 2; all are 1.25 times the right value");
  fill(got, [&](int64_t index) { return expected.value[index] + 1; });
  EXPECT_EQ(diagnose({got, expected}), "");
}

}  // namespace
}  // namespace fusebench
