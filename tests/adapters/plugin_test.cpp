#include "adapters/plugin.hpp"

#include <gmock/gmock.h>

#include <cstring>
#include <vector>

#include "cases/chain.hpp"
#include "cases/problem.hpp"
#include "core/errors.hpp"
#include "include/fusebench/plugin.h"

namespace fusebench {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Problem gate_problem(const Params& params) { return {Case(find_op("hc_post_gate"), "test", params), 0}; }

TEST(Plugin, DescribesItsVariant) {
  const std::vector<PluginKernel> kernels = load_plugin(HOST_PLUGIN);
  ASSERT_EQ(kernels.size(), 1U);
  EXPECT_EQ(kernels[0].op().name(), "hc_post_gate");
  EXPECT_EQ(kernels[0].variant().name, "on-host");
  EXPECT_EQ(kernels[0].variant().backend, "cuda");
  EXPECT_EQ(kernels[0].variant().numerics.precision, Precision::reduced);
}

TEST(Plugin, GetsStridedTensorsParametersAWorkspaceAndTheStream) {
  const PluginKernel kernel = load_plugin(HOST_PLUGIN).at(0);
  const Problem problem = gate_problem({{"n_embd", 5}, {"n_tokens", 3}, {"scale_out", 3.0}, {"layout", "misaligned"}});
  const Chain chain(problem, kernel.variant());
  const Step& step = chain.steps().at(0);
  ASSERT_FALSE(step["x"].is_dense());
  ASSERT_GE(step["workspace"].bytes(), 401);

  std::vector<std::byte> memory(chain.memory_bytes());
  const auto last_of = [&](const View& rows) { return &memory[rows.select(0, 2).select(0, 4).offset]; };
  store_value(DType::f32, last_of(step["x"]), 7);
  int stream = 0;
  EXPECT_EQ(kernel.bind(step, memory.data())(&stream, true), 1);

  EXPECT_EQ(load_value(DType::f32, last_of(step["out"].select(1, 0))), 21);
  void* seen = nullptr;
  std::memcpy(&seen, &memory[step["workspace"].offset], sizeof seen);
  EXPECT_EQ(seen, &stream);
}

TEST(Plugin, RefusesWithItsOwnReason) {
  const Variant variant = load_plugin(HOST_PLUGIN).at(0).variant();
  EXPECT_THAT(
      [&] {
        return Chain(gate_problem({{"comb", 1}}), variant);
      },
      ThrowsMessage<Refusal>(HasSubstr("no comb")));
}

TEST(Plugin, ALibraryThatDoesNotFitIsBadUsage) {
  const auto expect_refused = [](const char* path, const char* cause) {
    EXPECT_THAT([&] { load_plugin(path); }, ThrowsMessage<UsageError>(HasSubstr(cause)));
  };
  expect_refused("absent.so", "No such file");
  expect_refused(FUSEBENCH_SOURCE_DIR "/LICENSE", "cannot be loaded");
  expect_refused(PLUGIN_OF_ANOTHER_VERSION, "built for version 999");
  expect_refused(PLUGIN_WITHOUT_ENTRY, "does not define fusebench_get_plugin");
}

TEST(Plugin, ABadDescriptionIsBadUsage) {
  const auto expect_refused = [](fusebench_variant description, const char* cause) {
    EXPECT_THAT([&] { return PluginKernel(description); }, ThrowsMessage<UsageError>(HasSubstr(cause)));
  };
  const auto launch = [](const fusebench_call*, void*, int) { return 0; };
  expect_refused({"ssm_scn", "mine", launch, nullptr, nullptr, 0}, "ssm_scan");
  expect_refused({"ssm_scan", "a,b", launch, nullptr, nullptr, 0}, "cannot name a variant");
  expect_refused({"ssm_scan", "mine", nullptr, nullptr, nullptr, 0}, "launch function");
  expect_refused({"ssm_scan", "mine", launch, nullptr, nullptr, 7}, "precision");
}

}  // namespace
}  // namespace fusebench
