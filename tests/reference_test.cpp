// Implementations can agree on a wrong answer, so the reference is held to answers that were worked out on paper.
#include "reference/reference.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "cases/problem.hpp"
#include "cases/suites.hpp"

namespace fusebench {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;

/// The first edge case of this op and fault.
Case edge_case(const std::string& op, const std::string& fault) {
  for (const Case& one : suite_cases("edge", {}, {op})) {
    if (one.params().text("fault") == fault) return one;
  }
  throw std::logic_error("no edge case " + fault);
}

Expected answer(const std::string& op, const std::string& fault, const std::string& output,
                const Params& overrides = {}) {
  const Problem problem(edge_case(op, fault).with(overrides), 0);
  return reference(find_op(op), problem.params(), problem.inputs()).at(output);
}

BulkVector<double> scan_y(const std::string& fault) { return answer("ssm_scan", fault, "y", {{"head_dim", 1}}).value; }

std::vector<int64_t> kept_cells(const Expected& out, int64_t row = 0) {
  std::vector<int64_t> cells;
  for (int64_t cell = 0; cell < out.shape.back(); ++cell) {
    if (out.exact->value(row * out.shape.back() + cell) != -INFINITY) cells.push_back(cell);
  }
  return cells;
}

auto about(double value) { return DoubleNear(value, 1e-6 * std::max(1.0, value)); }

TEST(ScanReference, NeighbouringHeadsShareAGroup) {
  EXPECT_THAT(scan_y("groups_round_robin"), ElementsAre(about(1), about(1), about(2), about(2)));
}
TEST(ScanReference, EveryStateReachesY) { EXPECT_THAT(scan_y("lane_width"), Each(about(1))); }
TEST(ScanReference, InitialStateDecays) { EXPECT_THAT(scan_y("initial_state"), Each(about(0.367879))); }
TEST(ScanReference, SoftplusKeepsTinySteps) { EXPECT_THAT(scan_y("softplus_collapse"), Each(about(0.413994))); }
TEST(ScanReference, SoftplusPassesLargeSteps) {
  EXPECT_THAT(scan_y("softplus_overflow"), ElementsAre(about(19.99), about(20.01), about(89), about(100)));
}
TEST(ScanReference, UnusedSlotsAreNeverRead) { EXPECT_THAT(scan_y("cache_slot"), Each(DoubleNear(0, 1e3))); }

TEST(ScanReference, AnImpulseDecaysThroughEveryChunk) {
  const auto y = scan_y("chunk_boundary");
  ASSERT_EQ(y.size(), 513 * 2);
  for (size_t token = 0; token < 513; ++token) EXPECT_THAT(y[2 * token], about(std::exp(-0.001 * token)));
}

TEST(ScanReference, ThreeHundredTokensEqual129Then171) {
  const Problem problem(edge_case("ssm_scan", "decay_start"), 0);
  const auto run = [&](Tensors inputs, int64_t first, int64_t count) {
    for (const char* name : {"x", "dt", "B", "C"}) {
      inputs[name] =
          gather(View::dense(DType::f32, inputs[name].shape).slice(1, first, count), inputs[name].bytes.data());
    }
    return reference(find_op("ssm_scan"), problem.params(), inputs);
  };
  Tensors later = problem.inputs();
  const Expected middle = run(later, 0, 129).at("state_out");
  fill(later["state"], [&](int64_t index) { return middle.value[index]; });
  const Expected whole = run(problem.inputs(), 0, 300).at("state_out");
  EXPECT_THAT(run(later, 129, 171).at("state_out").value, testing::Pointwise(DoubleNear(1e-6), whole.value));
}

TEST(ScanReference, TheBoundGrowsWithAgeAndStaysTight) {
  const Expected y = answer("ssm_scan", "chunk_boundary", "y");
  const double young = y.bound.front() / y.value.front();
  const double old = y.bound.back() / y.value.back();
  EXPECT_LT(young, 1e-5);
  EXPECT_GT(old, 10 * young);
  EXPECT_LT(old, 5e-4);
}

TEST(GateReference, ScalesSitOnEitherSideOfTheSigmoid) {
  EXPECT_THAT(answer("hc_post_gate", "wrong_parameter", "out").value, Each(about(1.462117)));
}

TEST(GateReference, SaturatedWeightsStayInRange) {
  const auto out = answer("hc_post_gate", "sigmoid_overflow", "out", {{"n_embd", 1}, {"hc", 6}, {"n_tokens", 1}}).value;
  EXPECT_THAT(out, ElementsAre(about(2), about(0), about(2), about(0), about(2), about(0)));
}

TEST(GateReference, CombRunsFromSourceToDestination) {
  EXPECT_THAT(answer("hc_post_gate", "comb_transposed", "out", {{"n_embd", 1}, {"n_tokens", 1}}).value,
              ElementsAre(1000, 1, 10, 100));
}

TEST(GateReference, AConstantRowNormsToGamma) {
  const Problem problem(edge_case("hc_post_gate_norm", "wrong_parameter"), 0);
  const Expected normed = reference(find_op("hc_post_gate_norm"), problem.params(), problem.inputs()).at("normed");
  for (int64_t index = 0; index < 256; ++index)
    EXPECT_THAT(normed.value[index], about(problem.inputs().at("gamma").value(index)));
}

TEST(MaskReference, DeadPicksAndStrayCellsKeepNothing) {
  Tensors inputs = {{"mask", {DType::f32, {1, 1, 1, 6}}},
                    {"picks", {DType::i32, {1, 1, 1, 6}}},
                    {"score", {DType::f32, {1, 1, 1, 3}}},
                    {"blocks", {DType::i32, {3, 2}}},
                    {"extra", {DType::i32, {1, 1, 1, 2}}}};
  const auto set = [&](const char* name, std::vector<double> values) {
    fill(inputs[name], [&](int64_t index) { return values[index]; });
  };
  set("mask", {0, 0, 0, 0, 0, 0});
  set("picks", {-1, 3, 0, 0, 1, 2});
  set("score", {-5, NAN, -INFINITY});
  set("blocks", {4, 6, 0, 1, 2, 3});
  set("extra", {-1, 5});
  EXPECT_THAT(kept_cells(reference(find_op("top_k_mask"), {}, inputs).at("out")), ElementsAre(4, 5));
}

TEST(MaskReference, AnEmptyRowIsAllMasked) {
  EXPECT_THAT(kept_cells(answer("top_k_mask", "empty_row", "out")), ElementsAre());
}

std::vector<int64_t> selected(const std::string& fault) {
  return kept_cells(answer("top_k_select_mask", fault, "out"));
}

TEST(SelectionReference, TiesDoNotCrowdOutALargerScore) {
  EXPECT_THAT(selected("ties_crowd_out"), ElementsAre(0, 1024));
}
TEST(SelectionReference, TiesFillExactlyK) { EXPECT_EQ(selected("tie_buffer").size(), 2048); }
TEST(SelectionReference, OnlyFiniteScoresAreKept) { EXPECT_EQ(selected("nan_outranks").size(), 3); }
TEST(SelectionReference, TheTwoZerosTie) { EXPECT_EQ(selected("signed_zero").back(), 100); }

TEST(SelectionReference, AdjacentFloatsAreToldApart) {
  const Problem problem(edge_case("top_k_select_mask", "full_radix_bin"), 0);
  const std::vector<int64_t> cells = selected("full_radix_bin");
  ASSERT_EQ(cells.size(), 2048);
  for (const int64_t cell : cells) EXPECT_GE(problem.inputs().at("score").value(cell), 1 + (32768 - 2048) * 0x1p-23);
}

}  // namespace
}  // namespace fusebench
