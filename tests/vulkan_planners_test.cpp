#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>
#include <spirv-tools/libspirv.hpp>

#include "cases/cards.hpp"
#include "tests/planned_steps.hpp"
#include "tests/shared_memory.hpp"
#include "vulkan/interface.hpp"
#include "vulkan/strict_floats.hpp"

namespace fusebench::vulkan {
namespace {

struct Card {
  const char* caps;
  int64_t subgroup_size;
  int64_t matrix_side = 0;
};

/// NVIDIA's Vulkan driver gives a workgroup 1024 threads and 48 KiB on every card.
Gpu gpu_of(const Card& card) {
  return Gpu{card.subgroup_size, 1024, 48 * kKiB, 192, 0, card.matrix_side}.capped(parse_caps({card.caps}));
}

constexpr Card kCards[] = {{"t4", 32},       {"a100", 32},          {"rtx3090", 32},   {"rtx4090", 32},
                           {"rtx5090", 32},  {"rx7900xtx", 32},     {"rx7900xtx", 64}, {"arc-a770", 16},
                           {"arc-a770", 32}, {"vulkan-minimum", 32}};
constexpr Card kMatrixCards[] = {{"t4", 32, 16}, {"rtx4090", 32, 16}, {"rtx5090", 32, 16}, {"vulkan-minimum", 32, 16}};

void expect_every_model_to_fit(std::span<const Card> cards) {
  const std::vector<PlannedStep> steps = steps_of_models("vulkan");
  std::map<std::string, ShaderInterface> interfaces;
  std::map<std::string, SharedMemory> memories;
  for (const auto& [name, spirv] : bundled_shaders()) interfaces.emplace(name, spirv), memories.emplace(name, spirv);
  int64_t most_bytes = 0;
  for (const Card& card : cards) {
    const Gpu gpu = gpu_of(card);
    for (const auto& [case_name, step] : steps) {
      SCOPED_TRACE(testing::Message() << card.caps << " at " << card.subgroup_size << ", " << case_name);
      for (const Dispatch& dispatch : bundled_planners().at(step.kernel)(step, gpu)) {
        ASSERT_GE(dispatch.groups, 1) << dispatch.shader;
        ASSERT_LE(dispatch.threads, gpu.max_threads) << dispatch.shader;
        ASSERT_EQ(dispatch.threads % gpu.subgroup_size, 0) << dispatch.shader;
        const Arguments arguments(interfaces.at(dispatch.shader), dispatch, gpu);
        const int64_t bytes = memories.at(dispatch.shader).bytes(arguments.specialized);
        ASSERT_LE(bytes, gpu.max_shared_bytes) << dispatch.shader;
        most_bytes = std::max(most_bytes, bytes);
      }
    }
  }
  EXPECT_GT(most_bytes, 32 * kKiB) << "the larger cards' memory is used, and is seen to be";
}

TEST(VulkanPlanners, EveryModelFitsEveryCard) { expect_every_model_to_fit(kCards); }

TEST(VulkanPlanners, EveryModelFitsEveryCardWithMatrices) {
  if (!bundled_shaders().contains("lightning_indexer_matrices"))
    GTEST_SKIP() << "this build's glslc has no cooperative matrices";
  expect_every_model_to_fit(kMatrixCards);
}

TEST(VulkanPlanners, MatricesTakeDeepSeeksIndexer) {
  int64_t indexers = 0;
  for (const auto& [case_name, step] : steps_of_models("vulkan")) {
    if (step.kernel != "lightning_indexer" || case_name.find("/deepseek-v3.2/") == std::string::npos) continue;
    for (const Card& card : std::span(kMatrixCards).first(std::size(kMatrixCards) - 1)) {
      EXPECT_EQ(bundled_planners().at(step.kernel)(step, gpu_of(card)).at(0).shader, "lightning_indexer_matrices")
          << card.caps << ", " << case_name;
      ++indexers;
    }
  }
  EXPECT_GE(indexers, 6);
}

TEST(VulkanPlanners, RealCardsTakeEveryModelsPrefillInTiles) {
  int64_t prefills = 0;
  for (const auto& [case_name, step] : steps_of_models("vulkan")) {
    if (!std::set<std::string>{"ssm_scan", "ssm_scan_gate", "gated_delta_net", "delta_net_block"}.contains(
            step.kernel) ||
        case_name.find("n_tokens=512") == std::string::npos)
      continue;
    for (const Card& card : std::span(kCards).first(std::size(kCards) - 1)) {
      EXPECT_THAT(bundled_planners().at(step.kernel)(step, gpu_of(card)).at(0).shader, testing::EndsWith("_prefill"))
          << card.caps << ", " << case_name;
      ++prefills;
    }
  }
  EXPECT_GT(prefills, 80);
}

TEST(VulkanPlanners, ThousandsOfRowsSelectInLittleSharedMemory) {
  constexpr int64_t kSharedByGroups = 48 * kKiB;  // an H100's times jump where a multiprocessor's groups pass this
  const Gpu gpu = gpu_of({"rtx4090", 32});
  const Spirv& spirv = bundled_shaders().at("top_k_select_mask");
  for (const auto& [k, threads, groups] : {std::array{16, 128, 6}, {512, 256, 3}, {1024, 512, 2}}) {
    const Step step = fused_step("top_k_select_mask", {{"n_kv", 2048}, {"n_tokens", 2048}, {"k", k}});
    const Dispatch dispatch = bundled_planners().at(step.kernel)(step, gpu).at(0);
    const Arguments arguments(ShaderInterface(spirv), dispatch, gpu);
    EXPECT_EQ(dispatch.threads, threads);
    EXPECT_LE(groups * SharedMemory(spirv).bytes(arguments.specialized), kSharedByGroups) << threads;
  }
}

TEST(StrictFloats, LeavesEveryShaderValidAndHonouringInfinities) {
  const spvtools::SpirvTools tools(SPV_ENV_VULKAN_1_2);
  const std::vector<uint32_t> widths = {16, 32};
  for (const auto& [name, spirv] : bundled_shaders()) {
    if (SharedMemory(spirv).has_matrices()) continue;  // which Debian 12's SPIRV-Tools cannot read
    const Spirv strict = with_strict_floats(spirv, widths);
    EXPECT_TRUE(tools.Validate(strict)) << name;
    std::string text;
    tools.Disassemble(strict, &text);
    EXPECT_THAT(text, testing::HasSubstr("OpExecutionMode %main SignedZeroInfNanPreserve 32")) << name;
    EXPECT_EQ(with_strict_floats(spirv, {}), spirv);
  }
}

}  // namespace
}  // namespace fusebench::vulkan
