#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "bench/compare/comparison.hpp"
#include "core/errors.hpp"
#include "tests/result_samples.hpp"

namespace fusebench {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

Row row_at(double median_us, double spread = 0.005) {
  Row row = timed_row("m", samples_around(median_us, spread));
  row.floor_us = 5;
  row.empty_launch_us = 1;
  row.launches = 1;
  return row;
}

/// The first row's change, and whether the gate fails.
std::pair<Change, bool> outcome(const std::vector<Row>& before, const std::vector<Row>& after,
                                const CompareOptions& options = {}, DeviceKind kind = DeviceKind::gpu) {
  const Results base = results_with(before, kind);
  const Results next = results_with(after, kind);
  const Comparison comparison = compare_results(base, next, options);
  return {comparison.rows.at(0).change, comparison.regressions() > 0};
}

auto gates(Change change) { return std::pair(change, true); }
auto passes(Change change) { return std::pair(change, false); }

template <class Field, class Value>
Row with(Row row, Field Row::*field, Value value) {
  row.*field = value;
  return row;
}

TEST(Median, TakesTheOrderStatisticsOfTheBinomialTable) {
  const auto ranks = [](int count) {
    std::vector<double> samples;
    for (int rank = count; rank > 0; --rank) samples.push_back(rank);
    const Estimate estimate = estimate_median(samples);
    return std::vector{estimate.low, estimate.median, estimate.high};
  };
  EXPECT_THAT(ranks(1), testing::ElementsAre(1, 1, 1));
  EXPECT_THAT(ranks(6), testing::ElementsAre(1, 3.5, 6));
  EXPECT_THAT(ranks(11), testing::ElementsAre(2, 6, 10));
  EXPECT_THAT(ranks(100), testing::ElementsAre(40, 50.5, 61));
}

TEST(Ratio, HoldsTheTruthForSkewedTimes) {
  std::mt19937 random(1);
  const auto time = [&](double scale) {
    std::vector<double> samples(11);
    for (double& sample : samples) sample = scale * (1 + std::exponential_distribution(10.0)(random));
    return estimate_median(samples);
  };
  int held = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const Ratio ratio = ratio_of(time(1), time(1.3), 0);
    held += ratio.low <= 1.3 && 1.3 <= ratio.high;
  }
  EXPECT_GE(held, 1900);
}

TEST(Ratio, IsTheReciprocalWithTheRunsSwapped) {
  const Ratio forward = ratio_of({10, 9, 13}, {20, 19.5, 21}, 0.02);
  const Ratio backward = ratio_of({20, 19.5, 21}, {10, 9, 13}, 0.02);
  EXPECT_DOUBLE_EQ(forward.value, 2);
  EXPECT_NEAR(forward.low * backward.high, 1, 1e-12);
}

TEST(Compare, JudgesTheWholeInterval) {
  EXPECT_EQ(outcome({row_at(10)}, {row_at(11)}), gates(Change::slower));
  EXPECT_EQ(outcome({row_at(10)}, {row_at(10.2)}), passes(Change::same));
  EXPECT_EQ(outcome({row_at(10)}, {row_at(5)}), passes(Change::faster));
  EXPECT_EQ(outcome({row_at(10)}, {row_at(11, 0.2)}), passes(Change::inconclusive));
  EXPECT_EQ(outcome({row_at(10)}, {row_at(11)}, {.threshold_percent = 20}), passes(Change::same));
  EXPECT_THROW(outcome({row_at(10)}, {row_at(10)}, {.threshold_percent = std::nan("")}), UsageError);
}

TEST(Compare, OneWildSampleHidesNothing) {
  Row slower = row_at(11);
  slower.samples_us.front() = 1;
  slower.samples_us.back() = 500;
  EXPECT_EQ(outcome({row_at(10)}, {slower}), gates(Change::slower));
}

TEST(Compare, AllowsForWhatTheFloorsShow) {
  EXPECT_EQ(outcome({row_at(10)}, {with(row_at(12), &Row::floor_us, 6)}), passes(Change::inconclusive));
  EXPECT_EQ(outcome({row_at(10)}, {with(row_at(20), &Row::floor_us, 6)}), gates(Change::slower));
  // Dearer launches excuse a short chain, and not a long one.
  EXPECT_EQ(outcome({row_at(1)}, {with(row_at(1.2), &Row::empty_launch_us, 1.2)}), passes(Change::inconclusive));
  EXPECT_EQ(outcome({row_at(100)}, {with(row_at(120), &Row::empty_launch_us, 1.2)}), gates(Change::slower));
}

TEST(Compare, AllowsMoreForTheHostAndForPdl) {
  const auto eager = [](double us) { return with(row_at(us), &Row::mode, "eager"); };
  const auto fallback = [&](double us) { return with(eager(us), &Row::variant, "host_fallback"); };
  EXPECT_EQ(outcome({eager(10)}, {eager(10.1)}), passes(Change::same));
  EXPECT_EQ(outcome({eager(10)}, {eager(11.5)}), passes(Change::inconclusive));
  EXPECT_EQ(outcome({eager(10)}, {eager(18)}), gates(Change::slower));
  EXPECT_EQ(outcome({fallback(10)}, {fallback(18)}), passes(Change::inconclusive));
  EXPECT_EQ(outcome({row_at(10)}, {with(row_at(13), &Row::pdl, true)}), passes(Change::inconclusive));
  EXPECT_EQ(outcome({row_at(1)}, {with(row_at(1.9), &Row::pdl, true)}), passes(Change::inconclusive));
  EXPECT_EQ(outcome({row_at(100)}, {with(row_at(190), &Row::pdl, true)}), gates(Change::slower));
}

TEST(Compare, ShowsTimesThatMustNotGate) {
  EXPECT_EQ(outcome({row_at(10)}, {row_at(30)}, {}, DeviceKind::software), passes(Change::slower));
  EXPECT_EQ(outcome({row_at(10)}, {row_at(30)}, {}, DeviceKind::cpu), passes(Change::slower));
  EXPECT_EQ(outcome({with(row_at(10), &Row::warning, "above the peak")}, {row_at(30)}), passes(Change::slower));
  EXPECT_EQ(outcome({timed_row("m", {10})}, {timed_row("m", {30})}), passes(Change::inconclusive));
  EXPECT_EQ(outcome({timed_row("m", {0, 0, 0})}, {row_at(30)}), passes(Change::inconclusive));
}

TEST(Compare, GatesOnLostPasses) {
  const Row pass = checked_row("m");
  const Row fail = checked_row("m", Status::fail);
  const Row other = checked_row("other");
  EXPECT_EQ(outcome({pass}, {pass}), passes(Change::same));
  EXPECT_EQ(outcome({pass}, {fail}, {}, DeviceKind::cpu), gates(Change::broken));
  EXPECT_EQ(outcome({pass}, {checked_row("m", Status::crashed)}), gates(Change::broken));
  EXPECT_EQ(outcome({pass}, {checked_row("m", Status::unsupported)}), gates(Change::lost));
  EXPECT_EQ(outcome({pass, other}, {other}), gates(Change::missing));
  EXPECT_EQ(outcome({pass, other}, {other}, {.allow_missing = true}), passes(Change::missing));
  EXPECT_EQ(outcome({fail}, {fail}), passes(Change::failing));
  EXPECT_EQ(outcome({fail}, {pass}), passes(Change::fixed));
  EXPECT_EQ(outcome({row_at(10)}, {fail}, {.allow_missing = true}), gates(Change::broken));
}

TEST(Compare, RefusesRunsThatDoNotMatch) {
  const Row elsewhere = with(row_at(30), &Row::device, "Card B");
  EXPECT_THAT([&] { outcome({row_at(10)}, {elsewhere}); },
              ThrowsMessage<UsageError>(AllOf(HasSubstr("Card A"), HasSubstr("Card B"))));
  EXPECT_EQ(outcome({row_at(10)}, {elsewhere}, {.allow_different_devices = true}), passes(Change::slower));
  EXPECT_THAT([] { outcome({checked_row("a")}, {checked_row("b")}); },
              ThrowsMessage<UsageError>(HasSubstr("no rows in common")));
  EXPECT_THAT([] { outcome({checked_row("m")}, {row_at(10)}); }, ThrowsMessage<UsageError>(HasSubstr("`check`")));
}

TEST(Compare, KeepsOneBackendsDevicesApart) {
  const Row slow_card = with(row_at(30), &Row::device, "Card B");
  EXPECT_EQ(outcome({row_at(10), slow_card}, {slow_card, row_at(10)}), passes(Change::same));
  EXPECT_EQ(outcome({slow_card, row_at(10)}, {row_at(10)}), gates(Change::missing));
}

/// A thousand rows. Each case drifts with its floor, each row by itself too, and eager rows with the whole host.
Results simulated_run(unsigned seed, double slowdown_of_first_fifty = 1) {
  std::mt19937 random(seed);
  const auto noise = [&](double sigma) { return std::exp(std::normal_distribution(0.0, sigma)(random)); };
  const double host = noise(0.1);
  std::vector<Row> rows;
  for (int index = 0; index < 1000; ++index) {
    const bool is_eager = index >= 500;
    const double sigma = is_eager ? 0.04 : 0.005;
    const double shared = noise(sigma) * (is_eager ? host : 1);
    const double level = 10 * shared * noise(sigma) * (index < 50 ? slowdown_of_first_fifty : 1);
    std::vector<double> samples(11);
    for (double& sample : samples) sample = level * noise(sigma);
    Row& row = rows.emplace_back(timed_row(std::to_string(index), samples));
    row.mode = is_eager ? "eager" : "graph";
    row.floor_us = 5 * shared * noise(sigma);
  }
  return results_with(rows);
}

TEST(Compare, FiveDriftingRunsRaiseNoAlarmAndATenthSlowerDoes) {
  std::vector<Results> runs;
  for (unsigned seed = 0; seed < 5; ++seed) runs.push_back(simulated_run(seed));
  const Results slower = simulated_run(5, 1.1);
  for (const Results& base : runs) {
    for (const Results& next : runs) EXPECT_EQ(compare_results(base, next, {}).regressions(), 0);
    EXPECT_THAT(compare_results(base, slower, {}).regressions(), AllOf(testing::Ge(40), testing::Le(50)));
  }
}

TEST(Compare, ASlowdownOfEveryRowIsNotDrift) {
  const Results base = simulated_run(0);
  Results next = base;
  for (Row& row : next.rows) {
    for (double& sample : row.samples_us) sample *= 1.1;
  }
  EXPECT_EQ(compare_results(base, next, {}).regressions(), 500);
}

TEST(Compare, GatesOnLostPrecision) {
  const Row base = with(with(row_at(10), &Row::nmse, 1e-14), &Row::precision_met, "f32");
  const Row loose = with(base, &Row::precision, "reduced");
  EXPECT_EQ(outcome({base}, {loose}), gates(Change::less_precise));
  EXPECT_EQ(outcome({loose}, {with(loose, &Row::precision_met, "reduced")}), gates(Change::less_precise));
  EXPECT_EQ(outcome({base}, {with(base, &Row::known_loss, "softplus")}), gates(Change::less_precise));
  EXPECT_EQ(outcome({base}, {with(base, &Row::nmse, 1e-8)}), gates(Change::less_precise));
  EXPECT_EQ(outcome({base}, {with(base, &Row::nmse, 4e-14)}), passes(Change::same));
  EXPECT_EQ(outcome({with(base, &Row::nmse, 0.0)}, {base}), passes(Change::same));
  // A release that allowed ggml's scans `reduced` recorded no class that they met.
  EXPECT_EQ(outcome({with(loose, &Row::precision_met, std::nullopt)}, {with(base, &Row::known_loss, "softplus")}),
            passes(Change::same));
}

TEST(Compare, FloorsThatGotFasterExcuseNoSlowdown) {
  EXPECT_EQ(outcome({row_at(10)}, {with(row_at(20), &Row::floor_us, 2.5)}), gates(Change::slower));
  EXPECT_EQ(outcome({row_at(10)}, {with(row_at(100), &Row::floor_us, 50)}), gates(Change::slower));
}

TEST(Compare, GivesNoVerdictWhereItCouldNotHaveFired) {
  const auto why = [](const Row& before, const Row& after, DeviceKind kind = DeviceKind::gpu) {
    return compare_results(results_with({before}, kind), results_with({after}, kind), {}).why_undecided.value_or("");
  };
  EXPECT_EQ(why(row_at(10), row_at(10)), "");
  EXPECT_THAT(why(row_at(10), with(row_at(2), &Row::floor_us, 1)), HasSubstr("floors themselves take 0.2 times"));
  EXPECT_THAT(why(timed_row("m", {10}), timed_row("m", {30})), HasSubstr("too few samples"));
  EXPECT_THAT(why(row_at(10), with(row_at(10), &Row::warning, "shared")), HasSubstr("not gated: shared"));
  EXPECT_EQ(why(timed_row("m", {10}), timed_row("m", {30}), DeviceKind::software), "");
}

TEST(Compare, OneJudgedRowExcusesNoOthers) {
  const auto why = [](const Row& other, const Row& changed) {
    return compare_results(results_with({row_at(10), other}), results_with({row_at(10), changed}), {})
        .why_undecided.value_or("");
  };
  const Row on_vulkan = with(row_at(10), &Row::backend, "vulkan");
  EXPECT_THAT(why(on_vulkan, with(on_vulkan, &Row::warning, "throttled")), HasSubstr("On vulkan, no time"));
  const auto simple = [](double us) {
    return with(with(row_at(us), &Row::variant, "simple"), &Row::warning, "throttled");
  };
  EXPECT_EQ(why(simple(10), simple(12)), "");
  EXPECT_THAT(why(simple(10), simple(50)), HasSubstr("5 times as long"));
}

TEST(Compare, GatesOnRowsThatExistOnlyWhenTheyFail) {
  for (const auto& [variant, regressions] : {std::pair{"expected", 1}, {"token:deeper", 1}, {"mine", 0}}) {
    const Row failed = with(checked_row("m", Status::fail), &Row::variant, variant);
    EXPECT_EQ(
        compare_results(results_with({checked_row("m")}), results_with({checked_row("m"), failed}), {}).regressions(),
        regressions);
  }
}

TEST(Compare, GatesOnATokenThatDoesTheSameCalls) {
  const auto regressions = [](double us, const char* calls) {
    std::vector<Results> runs(2, results_with({row_at(10)}));
    for (Results& run : runs) {
      TokenRow& token = run.model_view.emplace_back();
      token.backend = "cuda";
      token.device = "Card A";
      token.mode = "graph";
      token.level = "deeper";
      token.calls = &run == runs.data() ? "81 scans" : calls;
      token.samples_us = samples_around(&run == runs.data() ? 100 : us);
    }
    return compare_results(runs[0], runs[1], {}).regressions();
  };
  EXPECT_EQ(regressions(102, "81 scans"), 0);
  EXPECT_EQ(regressions(112, "81 scans"), 1);
  EXPECT_EQ(regressions(300, "81 scans, 81 convs"), 0);
}

TEST(Compare, MarkdownLeadsWithRegressionsAndFitsAComment) {
  const Results base = simulated_run(0);
  Results next = simulated_run(1);
  next.context.commit = "def5678";
  next.rows.back().status = Status::fail;
  next.rows.back().reason = "<script>|";
  const Comparison comparison = compare_results(base, next, {});
  const std::string markdown = comparison_markdown(comparison, false);
  EXPECT_LT(markdown.size(), 65536);
  EXPECT_LT(markdown.find("now fails (&lt;script&gt;\\|)"), markdown.find("<details>"));
  EXPECT_THAT(markdown, AllOf(HasSubstr(": 1 regression\n"), HasSubstr("more rows do not fit"), HasSubstr("abc1234"),
                              HasSubstr("def5678"), HasSubstr("| Card A | 1.0 |")));
  EXPECT_THAT(comparison_markdown(comparison, true), Not(HasSubstr("<details>")));
  EXPECT_THAT(comparison_text(comparison, true),
              AllOf(HasSubstr("Regressions:"), testing::EndsWith("1 regression.\n")));
}

}  // namespace
}  // namespace fusebench
