// From samples to the figures that get published.
#include "bench/timing/figures.hpp"

#include <gmock/gmock.h>

#include "bench/results/rivals.hpp"
#include "bench/timing/gpu_monitor.hpp"
#include "tests/result_samples.hpp"

namespace fusebench {
namespace {

using testing::HasSubstr;

Row variant_at(const std::string& variant, double us, const std::string& backend = "cuda",
               const std::string& device = "Card A") {
  Row row = timed_row("m", samples_around(us));
  row.variant = variant;
  row.backend = backend;
  row.device = device;
  row.role = variant == "simple" ? "upstream" : variant;
  return row;
}

Estimate about(double us) { return estimate_median(samples_around(us)); }

TEST(Savings, InsideTheNoiseAreNone) {
  for (const auto& [baseline_us, speedup] : {std::pair{10.05, 1.0}, {9.95, 1.0}, {10.5, 1.05}, {5.0, 0.5}}) {
    std::vector<Row> rows = {variant_at("fused", 10), variant_at("unfused", baseline_us)};
    set_savings(rows, {Role::unfused, Role::upstream});
    EXPECT_DOUBLE_EQ(rows[0].speedup.value_or(0), speedup);
    EXPECT_DOUBLE_EQ(rows[0].saved_us.value_or(-1), 10 * speedup - 10);
  }
}

TEST(Savings, CountFromSimpleOnlyWhereUpstreamWouldRunIt) {
  const auto baseline = [](int64_t tokens, const char* backend) {
    const Op& scan = find_op("ssm_scan");
    return scan
        .baselines({{"n_tokens", tokens}, {"head_dim", 64}, {"snapshots", 1}, {"mamba1", 0}},
                   {.backend = backend, .name = "", .driver = ""})
        .saving;
  };
  EXPECT_EQ(baseline(128, "cuda"), Role::upstream);
  EXPECT_EQ(baseline(129, "cuda"), std::nullopt);
  EXPECT_EQ(baseline(129, "vulkan"), Role::upstream);
}

TEST(Rivals, AreGgmlOnTheSameCardAndApiOrElseOurRendering) {
  std::vector<Row> rows = {variant_at("fused", 10), variant_at("unfused", 90), variant_at("simple", 20)};
  set_savings(rows, {Role::unfused, Role::upstream});
  rows.push_back(variant_at("fused", 11, "ggml", "Vulkan0: Card A"));
  rows.push_back(variant_at("fused", 12, "ggml", "CUDA1: Card B"));
  set_rivals(rows);
  EXPECT_EQ(rows[0].rival, "upstream, as we render it (simple)");
  EXPECT_EQ(rows[0].rival_speedup, 2);

  std::vector<Row> ggml = {variant_at("primitives", 50, "ggml", "CUDA0: Card A"),
                           variant_at("unfused", 30, "ggml", "CUDA0: Card A")};
  set_savings(ggml, {Role::unfused, Role::upstream, Role::unfused});
  rows.push_back(ggml[0]);
  set_rivals(rows);
  EXPECT_EQ(rows[0].rival_speedup, 2) << "a chain that llama.cpp no longer builds is no rival";
  rows.push_back(ggml[1]);
  set_rivals(rows);
  EXPECT_EQ(rows[0].rival, "ggml");
  EXPECT_EQ(rows[0].rival_speedup, 3);
}

TEST(Rivals, AreNeverTheRowItself) {
  std::vector<Row> rows = {variant_at("fused", 10), variant_at("unfused", 90)};
  set_savings(rows, {Role::unfused, Role::fused});
  set_rivals(rows);
  EXPECT_EQ(rows[0].as_upstream, true);
  EXPECT_EQ(rows[0].rival, std::nullopt);
}

TEST(Floors, AreTheLongestOfTheThreeThatApplies) {
  const FloorTimes floors{1, 1, 5, 8, true};
  Row row = variant_at("fused", 10);
  set_floors(row, floors);
  EXPECT_EQ(std::pair(row.floor_us.value_or(0), row.floor_kind.value_or("")),
            std::pair(8.0, std::string("arithmetic")));
  row = variant_at("mine", 10);
  row.precision = "reduced";
  set_floors(row, floors);
  EXPECT_EQ(row.floor_kind, "memory");
}

TEST(Floors, MakeATimeFarUnderThemAnError) {
  EXPECT_THAT(impossible_time(about(2), {1, 1, 6, {}, true}).value_or(""), HasSubstr("cannot have done the work"));
  EXPECT_FALSE(impossible_time(about(5), {1, 1, 6, 30, true}));
  EXPECT_FALSE(impossible_time(about(2), {1, 1, 6, {}, false})) << "a backend's own copy proves nothing";
}

TEST(Floors, CountScatteredReadsByTheirSectors) {
  const Op& mask = find_op("top_k_mask");
  const Work work = mask.work({{"n_kv", 1 << 20},
                               {"n_tokens", 1},
                               {"n_head", 1},
                               {"n_seqs", 1},
                               {"k", 16},
                               {"block", 0},
                               {"n_extra", 0},
                               {"score", 1},
                               {"mask_type", "f16"}});
  EXPECT_EQ(work.read, 16 * (4 + 4 + 2));
  EXPECT_EQ(work.read + work.wasted, 16 * (4 + 32 + 32));
}

TEST(GpuConditions, FlagARowForTheWorstOfItsSamples) {
  GpuConditions all{.sm_mhz = 1980, .memory_mhz = 2619, .throttle_reasons = 0x4, .other_processes = 0};
  Row row;
  all.describe_in(row);
  EXPECT_EQ(row.throttling, "power cap");
  EXPECT_FALSE(row.warning) << "at its cap, but not slowed";

  all.merge({.sm_mhz = 1200, .memory_mhz = {}, .throttle_reasons = 0x20, .was_slowed = true, .other_processes = {}});
  all.describe_in(row);
  EXPECT_THAT(row.warning.value_or(""), HasSubstr("1200 MHz (power cap, temperature)"));
  EXPECT_EQ(row.memory_clock_mhz, 2619);
  all.merge({.sm_mhz = {}, .memory_mhz = {}, .other_processes = 1, .was_shared = true});
  EXPECT_THAT(all.warning().value_or(""), HasSubstr("another process"));
}

}  // namespace
}  // namespace fusebench
