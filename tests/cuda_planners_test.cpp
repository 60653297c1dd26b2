#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cases/cards.hpp"
#include "cuda/launch.hpp"
#include "tests/planned_steps.hpp"

namespace fusebench::cuda {
namespace {

using testing::HasSubstr;

constexpr Gpu kH100 = {.multiprocessors = 132,
                       .architecture = 90,
                       .max_shared_bytes = 227 * kKiB,
                       .l2_bytes = 50 * kMiB,
                       .has_wgmma = true};

Gpu card(const std::string& name) {
  return Gpu{Caps::kNone, Caps::kNone, Caps::kNone, Caps::kNone}.capped(parse_caps({name}));
}

std::vector<Grid> grids_of(const Step& step, const Gpu& gpu) {
  Plan plan{gpu, nullptr};
  registry<Planner>().at(step.kernel)(step, plan);
  return plan.grids;
}

bool uses_tensor_cores(const std::vector<Grid>& grids) {
  return grids.at(0).path.find("tensor cores") != std::string::npos;
}

TEST(CudaPlanners, EveryModelFitsEveryCardAndKeepsItsTensorCoresFromAmpereOn) {
  int64_t on_tensor_cores = 0;
  const std::vector<PlannedStep> steps = steps_of_models("cuda");
  for (const char* name : {"t4", "a100", "rtx3090", "rtx4090", "rtx5090"}) {
    const Gpu gpu = card(name);
    for (const auto& [case_name, step] : steps) {
      SCOPED_TRACE(std::string(name) + ", " + case_name + ", " + step.kernel);
      const std::vector<Grid> grids = grids_of(step, gpu);
      for (const Grid& grid : grids) {
        ASSERT_GE(grid.blocks, 1);
        ASSERT_LE(grid.threads, 1024);
        ASSERT_LE(grid.shared_bytes, gpu.max_shared_bytes);
        ASSERT_LE(grid.cluster_blocks, gpu.architecture >= 90 ? 8 : 1);
        ASSERT_EQ(grid.blocks % grid.cluster_blocks, 0);
      }
      ASSERT_EQ(uses_tensor_cores(grids), gpu.architecture >= 80 && uses_tensor_cores(grids_of(step, kH100)));
      on_tensor_cores += uses_tensor_cores(grids);
    }
  }
  EXPECT_GT(on_tensor_cores, 400);
}

TEST(CudaPlanners, EveryStateSizeHasAShapeForAnRtxCard) {
  for (const int64_t heads : {2, 256}) {
    const Params size = {{"n_tokens", 512}, {"n_head", heads}};
    for (const int64_t states : {64, 96, 128, 256}) {
      const Step step = fused_step("ssm_scan", size.with({{"d_state", states}, {"n_group", 1}}));
      EXPECT_TRUE(uses_tensor_cores(grids_of(step, card("rtx3090")))) << states;
    }
    for (const int64_t width : {32, 64, 128, 256}) {
      const Step step = fused_step("gated_delta_net", size.with({{"head_dim", width}, {"n_key_head", 1}}));
      EXPECT_TRUE(uses_tensor_cores(grids_of(step, card("rtx3090")))) << width;
    }
  }
}

TEST(CudaPlanners, AFewRowsThatAreReadSinglyGoToClustersSooner) {
  const auto cluster_blocks = [](int64_t cells, int64_t tokens) {
    const Step step = fused_step("top_k_select_mask", {{"n_kv", cells}, {"n_tokens", tokens}, {"k", 512}});
    return grids_of(step, kH100).at(0).cluster_blocks;
  };
  EXPECT_EQ(cluster_blocks(12001, 8), 8);
  EXPECT_EQ(cluster_blocks(12000, 8), 1);
  EXPECT_EQ(cluster_blocks(12001, 16), 1);
  EXPECT_EQ(cluster_blocks(20000, 16), 8);
}

TEST(CudaPlanners, ACapChangesThePathAndThePathSaysSo) {
  const Step step = fused_step("ssm_scan", {{"n_tokens", 512}, {"n_head", 80}, {"n_group", 1}, {"d_state", 128}});
  const auto path = [&](const std::vector<std::string>& caps) {
    return grids_of(step, kH100.capped(parse_caps(caps))).at(0).path;
  };
  EXPECT_THAT(path({}), HasSubstr("wgmma"));
  EXPECT_THAT(path({"a100"}), HasSubstr("4 chunk warps"));
  EXPECT_THAT(path({"arch=120"}), HasSubstr("4 chunk warps")) << "Blackwell has no wgmma";
  EXPECT_THAT(path({"rtx4090"}), HasSubstr("2 chunk warps"));
  EXPECT_THAT(path({"t4"}), HasSubstr("token by token"));
  EXPECT_EQ(path({"sms=1000"}), path({})) << "a cap never raises a limit";
}

TEST(CudaPlanners, RefuseMoreSharedMemoryThanABlockMayHave) {
  const Step step = fused_step("moe_route", {{"n_expert", 4096}});
  EXPECT_NO_THROW(grids_of(step, kH100));
  EXPECT_THROW(grids_of(step, kH100.capped(parse_caps({"shared_kib=16"}))), Refusal);
}

}  // namespace
}  // namespace fusebench::cuda
