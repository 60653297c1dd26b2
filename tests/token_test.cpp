// What a model's token launches on each GPU backend, which takes no GPU to count.
#include "bench/run/token.hpp"

#include <gmock/gmock.h>

#include <algorithm>

#include "core/errors.hpp"

namespace fusebench {
namespace {

/// Keeps no data, and takes every step, except that ggml has no op for the gate.
class NamedBackend final : public Backend {
 public:
  explicit NamedBackend(const std::string& name)
      : info_{.backend = name, .name = name, .driver = "", .memory_bytes = 64 * kGiB} {}

  const DeviceInfo& device() const override { return info_; }
  void require_support(const std::vector<Step>& steps) override {
    if (info_.backend == "ggml" && std::ranges::count(steps, "hc_post_gate", &Step::kernel) > 0)
      throw Refusal("no single op");
  }
  std::unique_ptr<Memory> allocate(int64_t bytes, Place place) override {
    return host_->allocate(place == Place::host ? bytes : 1, place);
  }
  void copy(Memory& /*to*/, Memory& /*from*/, std::span<const CopyRange> /*ranges*/) override {}
  std::unique_ptr<Recording> record(const Program& /*program*/, Memory& /*memory*/) override { return nullptr; }

 private:
  DeviceInfo info_;
  std::unique_ptr<Backend> host_ = cpu::open({});
};

const Model& model_named(const std::string& name) { return *std::ranges::find(known_models(), name, &Model::name); }

/// As upstream, and with the deeper fusions; of the whole token, or of the replay of one op.
std::pair<size_t, size_t> launches(const Model& model, const std::string& backend, const std::string& op = {}) {
  DeviceLink link(std::make_unique<NamedBackend>(backend));
  std::pair<size_t, size_t> counts;
  const auto count = [&](const Watchdog& watchdog, const Crashes&) {
    const Token token(model, {}, {}, link, watchdog);
    Results results;
    for (const Role role : {Role::upstream, Role::fused})
      results.rows.emplace_back().launches = std::ssize(token.program({"", role}, op).steps);
    return results;
  };
  supervise({{count, [](const std::string&) { return Results(); }}}, 60, [&](size_t, const Results& results) {
    counts = {results.rows.at(0).launches.value(), results.rows.at(1).launches.value()};
  });
  return counts;
}

TEST(Token, AsUpstreamItHasTheLaunchesThatLlamaCppMakes) {
  EXPECT_THAT(launches(model_named("qwen4exp"), "cuda"), testing::Pair(1512, 600));
  EXPECT_THAT(launches(model_named("qwen4exp"), "vulkan"), testing::Pair(1668, 696));
  EXPECT_THAT(launches(model_named("zamba2-7b"), "cuda"), testing::Pair(1134, 324));
  EXPECT_THAT(launches(model_named("zamba2-7b"), "vulkan"), testing::Pair(1134, 324));
}

TEST(Token, UpstreamsCudaFoldsTheStatesCopyIntoAScanOf128) {
  EXPECT_EQ(launches(model_named("zamba2-1.2b"), "cuda").first, 38 * 13);
  EXPECT_EQ(launches(model_named("zamba2-1.2b"), "vulkan").first, 38 * 14);
}

TEST(Token, OnGgmlAnOpWithOnlyNodesLeavesTheOthersAsUpstreamHasThem) {
  const Model& model = model_named("deepseek-v4-flash");
  const auto [comb, fused_comb] = launches(model, "ggml", "hc_comb");
  EXPECT_EQ(comb, fused_comb);
  EXPECT_EQ(launches(model, "ggml", "hc_post_gate_norm").first, 86 * 6);
}

TEST(Token, AnOpWithFewCallsIsReplayedForSeveralTokens) {
  Model model = model_named("zamba2-7b");
  EXPECT_EQ(launches(model, "cuda", "ssm_scan_gate").second, 81);
  for (OpUse& use : model.uses) use.calls_per_token = std::min<int64_t>(use.calls_per_token, 5);
  EXPECT_EQ(launches(model, "cuda", "ssm_scan_gate").second, 3 * 5);
  EXPECT_EQ(launches(model, "cuda").second, 4 * 5);
}

}  // namespace
}  // namespace fusebench
