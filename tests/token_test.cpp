// What a model's token launches on each GPU backend, which takes no GPU to count.
#include "bench/run/token.hpp"

#include <gmock/gmock.h>

#include <algorithm>

namespace fusebench {
namespace {

/// Takes every step, and keeps no data.
class NamedBackend final : public Backend {
 public:
  explicit NamedBackend(const std::string& name)
      : info_{.backend = name, .name = name, .driver = "", .memory_bytes = 64 * kGiB} {}

  const DeviceInfo& device() const override { return info_; }
  void require_support(const std::vector<Step>& /*steps*/) override {}
  std::unique_ptr<Memory> allocate(int64_t bytes, Place place) override {
    return host_->allocate(place == Place::host ? bytes : 1, place);
  }
  void copy(Memory& /*to*/, Memory& /*from*/, std::span<const CopyRange> /*ranges*/) override {}
  std::unique_ptr<Recording> record(const Program& /*program*/, Memory& /*memory*/) override { return nullptr; }

 private:
  DeviceInfo info_;
  std::unique_ptr<Backend> host_ = cpu::open({});
};

/// As upstream, and with the deeper fusions.
std::pair<size_t, size_t> launches(const std::string& name, const std::string& backend) {
  const Model& model = *std::ranges::find(known_models(), name, &Model::name);
  DeviceLink link(std::make_unique<NamedBackend>(backend));
  std::pair<size_t, size_t> counts;
  const auto count = [&](const Watchdog& watchdog, const Crashes&) {
    const Token token(model, {}, {}, link, watchdog);
    Results results;
    for (const Role role : {Role::upstream, Role::fused})
      results.rows.emplace_back().launches = std::ssize(token.program({"", role}).steps);
    return results;
  };
  supervise({{count, [](const std::string&) { return Results(); }}}, 60, [&](size_t, const Results& results) {
    counts = {results.rows.at(0).launches.value(), results.rows.at(1).launches.value()};
  });
  return counts;
}

TEST(Token, AsUpstreamItHasTheLaunchesThatLlamaCppMakes) {
  EXPECT_THAT(launches("qwen4exp", "cuda"), testing::Pair(1512, 600));
  EXPECT_THAT(launches("qwen4exp", "vulkan"), testing::Pair(1668, 696));
  EXPECT_THAT(launches("zamba2-7b", "cuda"), testing::Pair(1134, 324));
  EXPECT_THAT(launches("zamba2-7b", "vulkan"), testing::Pair(1134, 324));
}

TEST(Token, UpstreamsCudaFoldsTheStatesCopyIntoAScanOf128) {
  EXPECT_EQ(launches("zamba2-1.2b", "cuda").first, 38 * 13);
  EXPECT_EQ(launches("zamba2-1.2b", "vulkan").first, 38 * 14);
}

}  // namespace
}  // namespace fusebench
