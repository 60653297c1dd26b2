// Seeded random shapes and layouts, and the laws that the ops obey, on each backend that this machine has.
#include <gmock/gmock.h>

#include "bench/check/checker.hpp"
#include "bench/check/memory_image.hpp"
#include "bench/run/backends.hpp"
#include "core/errors.hpp"
#include "core/kernels/scan_step.hpp"

namespace fusebench {
namespace {

constexpr int kTrials = 8;

class Dice {
 public:
  explicit Dice(Random random) : random_(random) {}

  int64_t between(int64_t low, int64_t high) { return low + random_.below(rolls_++, high - low + 1); }
  Value one_of(const std::vector<Value>& values) { return values[between(0, std::ssize(values) - 1)]; }
  Value layout() { return one_of({"dense", "model", "padded", "misaligned", "random", "random"}); }

 private:
  Random random_;
  uint64_t rolls_ = 0;
};

Params random_gate(Dice& dice) {
  return {{"n_embd", dice.between(1, 150) * dice.between(1, 2) * 2 - dice.between(0, 3) / 3},
          {"hc", dice.one_of({1, 3, 4, 4, 4})},
          {"n_tokens", dice.between(1, 20)},
          {"comb", dice.between(0, 1)},
          {"layout", dice.layout()}};
}

Params random_scan(Dice& dice) {
  const int64_t groups = dice.between(1, 2);
  return {{"d_state", dice.one_of({5, 16, 64, 64, 96, 128, 256})},
          {"head_dim", dice.one_of({3, 16, 40, 64, 64})},
          {"n_group", groups},
          {"n_head", groups * dice.between(1, 2)},
          {"n_tokens", dice.between(0, 1) ? dice.between(2, 9) : dice.between(10, 80)},
          {"n_seqs", dice.between(1, 2)},
          {"snapshots", dice.one_of({1, 1, 2, 5})},
          {"slots", dice.between(1, 4)},
          {"mamba1", dice.one_of({0, 0, 0, 1})},
          {"layout", dice.one_of({"dense", "model", dice.layout()})}};
}

Params random_mask(Dice& dice) {
  Params rows = {{"n_kv", dice.between(1, 9000)},
                 {"k", dice.between(1, 300)},
                 {"n_tokens", dice.between(1, 4)},
                 {"n_head", dice.between(1, 2)},
                 {"n_seqs", dice.between(1, 2)},
                 {"mask_rows", dice.between(1, 4)},
                 {"mask_type", dice.one_of({"f16", "f32"})},
                 {"layout", dice.layout()}};
  const int64_t kind = dice.between(0, 2);  // the domain of each unfused chain, and neither
  if (kind == 0) return rows;
  if (kind == 1)
    return rows.with({{"block", dice.between(1, 8)}, {"n_extra", dice.between(1, 4)}, {"score", 1}, {"mask", "zero"}});
  return rows.with({{"block", dice.between(0, 8)}, {"n_extra", dice.between(0, 2)}, {"score", dice.between(0, 1)}});
}

Params random_delta_net(Dice& dice) {
  const int64_t key_heads = dice.between(1, 2);
  return {{"head_dim", dice.one_of({5, 16, 32, 40, 64, 128})},
          {"n_key_head", key_heads},
          {"n_head", key_heads * dice.between(1, 3)},
          {"head_order", dice.one_of({"tiled", "grouped"})},
          {"n_tokens", dice.between(0, 1) ? dice.between(1, 9) : dice.between(10, 50)},
          {"n_seqs", dice.between(1, 2)},
          {"snapshots", dice.one_of({1, 1, 2, 5})},
          {"layout", dice.one_of({"dense", "model", dice.layout()})}};
}

Case random_case(const std::string& op, Dice& dice) {
  const auto draw = op.starts_with("hc_")      ? random_gate
                    : op.starts_with("ssm_")   ? random_scan
                    : op.starts_with("top_k_") ? random_mask
                                               : random_delta_net;
  return {find_op(op), "random", draw(dice)};
}

class Property : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    BackendOptions options;
    options.vulkan.validate = true;
    try {
      const DeviceInfo device = GetParam() == "cpu"    ? cpu::device()
                                : GetParam() == "cuda" ? cuda::devices()[0]
                                                       : vulkan::devices()[0];
      link = std::make_unique<DeviceLink>(open_backend(device, options));
    } catch (const Unavailable& missing) {
      GTEST_SKIP() << missing.what();
    }
  }

  Tensors outputs_of(const Problem& problem, const Variant& variant) {
    const Chain chain(problem, variant);
    const auto memory = link->backend().allocate(chain.memory_bytes(), Place::device);
    MemoryImage image(problem.layout(), chain.arena(), chain.scratch_views());
    image.set_inputs(problem.inputs());
    image.upload(*link, *memory);
    link->record({.steps = chain.steps()}, *memory)->replay();
    return image.read_outputs(*link, *memory);
  }

  /// Since all pass the one reference, fused equals unfused: to the bit for masks, within the bound otherwise.
  void expect_every_variant_right(const std::string& op) {
    Dice dice(Random(1).fork(op));
    int unfused_runs = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      Checker checker(Problem(random_case(op, dice), trial));
      for (const Variant& variant : find_op(op).variants()) {
        try {
          const Chain chain(checker.problem(), variant);
          link->require_support(chain.steps());
          EXPECT_EQ(checker.check(*link, variant, chain).failure.value_or(""), "")
              << variant.name << " " << checker.problem().source().name();
          unfused_runs += variant.name != "fused";
        } catch (const OutsideDomain&) {
          EXPECT_NE(variant.name, "fused");
        }
      }
    }
    EXPECT_GE(unfused_runs, kTrials);
  }

  std::unique_ptr<DeviceLink> link;
};

TEST_P(Property, GatesAreRightAtAnyShapeAndStride) {
  expect_every_variant_right("hc_post_gate");
  expect_every_variant_right("hc_post_gate_norm");
}

TEST_P(Property, ScansAreRightAtAnyShapeAndStride) {
  expect_every_variant_right("ssm_scan");
  expect_every_variant_right("ssm_scan_gate");
}

TEST_P(Property, MasksAreRightAtAnyShapeAndStride) {
  expect_every_variant_right("top_k_mask");
  expect_every_variant_right("top_k_select_mask");
}

TEST_P(Property, DeltaNetsAreRightAtAnyShapeAndStride) { expect_every_variant_right("gated_delta_net"); }

TEST_P(Property, TheRouterBreaksTiesToTheLowerIndex) {
  Case tied(find_op("moe_route"), "tied", {{"n_expert", 300}, {"k", 4}});
  tied.tweak = [](const Params&, Random, Tensors& inputs) {
    fill(inputs["logits"], [](int64_t expert) { return expert == 250 ? 2 : expert % 50 == 7; });
  };
  const HostTensor ids = outputs_of(Problem(tied, 0), tied.op().variants().front()).at("ids");
  EXPECT_THAT(std::vector(ids.as<int32_t>().begin(), ids.as<int32_t>().end()), testing::ElementsAre(250, 7, 57, 107));
}

TEST_P(Property, AScanSplitAnywhereEqualsTheWhole) {
  Dice dice(Random(2));
  for (int trial = 0; trial < kTrials; ++trial) {
    const std::string op = trial % 2 ? "ssm_scan" : "ssm_scan_gate";
    Checker checker(Problem(random_case(op, dice), trial));
    const int64_t cut = dice.between(1, checker.problem().params().integer("n_tokens") - 1);
    const Variant halves{
        "split", [&](const Problem& problem, Chain& chain) { chain.steps() = split_tokens(problem.call(op), cut); }};
    EXPECT_EQ(checker.check(*link, halves, Chain(checker.problem(), halves)).failure.value_or(""), "")
        << "cut at " << cut << " " << checker.problem().source().name();
  }
}

TEST_P(Property, ALaterTokenNeverChangesAnEarlierOutput) {
  Dice dice(Random(3));
  for (int trial = 0; trial < kTrials; ++trial) {
    const Case original = random_case(trial % 2 ? "ssm_scan" : "ssm_scan_gate", dice).with({{"n_seqs", 1}});
    const int64_t tokens = original.params().integer("n_tokens");
    const int64_t cut = dice.between(1, tokens - 1);
    Case changed = original;
    changed.tweak = [&](const Params&, Random random, Tensors& inputs) {
      for (const char* name : {"x", "dt", "B", "C"}) {
        HostTensor& tensor = inputs[name];
        fill(tensor, [&](int64_t index) {
          return index < tensor.elements() / tokens * cut ? tensor.value(index) : 1e4 * random.bell(index);
        });
      }
    };
    const Variant fused = original.op().variants().front();
    const HostTensor before = outputs_of(Problem(original, trial), fused).at("y");
    const HostTensor after = outputs_of(Problem(changed, trial), fused).at("y");
    const int64_t first_change = std::ranges::mismatch(before.bytes, after.bytes).in1 - before.bytes.begin();
    EXPECT_EQ(first_change / (std::ssize(before.bytes) / tokens), cut) << original.name();
  }
}

INSTANTIATE_TEST_SUITE_P(On, Property, testing::Values("cpu", "vulkan", "cuda"),
                         [](const auto& backend) { return backend.param; });

}  // namespace
}  // namespace fusebench
