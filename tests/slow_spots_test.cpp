#include "bench/compare/slow_spots.hpp"

#include <gtest/gtest.h>

#include "tests/result_samples.hpp"

namespace fusebench {
namespace {

Row variant_at(const char* variant, double median, const char* model = "a", double spread = 0.005) {
  Row row = timed_row(model, samples_around(median, spread));
  row.variant = variant;
  return row;
}

TEST(SlowSpots, NamesTheFastestRivalOfEachBeatenRowWorstFirst) {
  const Results results =
      results_with({variant_at("fused", 11), variant_at("simple", 10), variant_at("unfused", 30),
                    variant_at("fused", 18, "b"), variant_at("simple", 12, "b"), variant_at("unfused", 9, "b"),
                    variant_at("fused", 5, "c"), variant_at("simple", 6, "c"), variant_at("fused", 5, "alone")});
  const SlowSpots slow(results, 5);
  EXPECT_EQ(slow.judged(), 3);
  const std::vector<std::vector<std::string>> expected = {
      {"gate/b/n_tokens=1", "cuda", "graph, warm", "18.0", "unfused", "9.00", "2.00×"},
      {"gate/a/n_tokens=1", "cuda", "graph, warm", "11.0", "simple", "10.0", "1.10×"}};
  EXPECT_EQ(slow.table().rows, expected);
}

TEST(SlowSpots, NoiseAndSmallGapsAreNone) {
  const Results results = results_with({variant_at("fused", 10.4), variant_at("simple", 10),
                                        variant_at("fused", 12, "b", 0.3), variant_at("simple", 10, "b", 0.3)});
  EXPECT_TRUE(SlowSpots(results, 5).spots().empty());
  EXPECT_EQ(SlowSpots(results, 2).spots().size(), 1);
}

TEST(SlowSpots, OnlyLikeAccuracyOnTheSameGpuRaces) {
  Row coarse = variant_at("peer", 1), elsewhere = variant_at("simple", 1), cold = variant_at("simple", 1);
  coarse.precision_met = "bf16";
  elsewhere.backend = "vulkan";
  cold.cache = "cold";
  EXPECT_EQ(SlowSpots(results_with({variant_at("fused", 10), coarse, elsewhere, cold}), 5).judged(), 0);
  const std::vector<Row> beaten = {variant_at("fused", 10), variant_at("simple", 1)};
  EXPECT_EQ(SlowSpots(results_with(beaten, DeviceKind::software), 5).judged(), 0);
}

}  // namespace
}  // namespace fusebench
