#include <gmock/gmock.h>

#include <set>

#include "cases/chain.hpp"
#include "cases/edge/edge.hpp"
#include "cases/file_case.hpp"
#include "cases/suites.hpp"
#include "core/errors.hpp"

namespace fusebench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Problem problem_of(const std::string& op, const Params& params, uint64_t seed = 0) {
  return {Case(find_op(op), "test", params), seed};
}

size_t launches(const std::string& op, const std::string& variant, const Params& params = {}) {
  const std::vector<Variant> variants = find_op(op).variants();
  return Chain(problem_of(op, params), *std::ranges::find(variants, variant, &Variant::name)).steps().size();
}

std::string file_with(const std::string& header, size_t data_bytes) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), 8) + header + std::string(data_bytes, '\0');
}

TEST(Chains, HaveUpstreamsLaunchCounts) {
  const Params qsa = {{"block", 4}, {"n_extra", 3}, {"score", 1}, {"mask", "zero"}};
  EXPECT_EQ(launches("hc_post_gate", "unfused"), 4);
  EXPECT_EQ(launches("hc_post_gate", "primitives"), 6);
  EXPECT_EQ(launches("hc_post_gate_norm", "unfused"), 6);
  EXPECT_EQ(launches("hc_post_gate_norm", "upstream"), 2);
  EXPECT_EQ(launches("ssm_scan_gate", "unfused"), 8);
  EXPECT_EQ(launches("top_k_mask", "unfused"), 4);
  EXPECT_EQ(launches("top_k_mask", "unfused", qsa), 24);
  EXPECT_EQ(launches("top_k_select_mask", "unfused", qsa), 2);
  EXPECT_EQ(launches("top_k_select_mask", "primitives", qsa), 25);
  EXPECT_THROW(launches("top_k_mask", "unfused", qsa.with({{"mask", "causal"}, {"n_tokens", 2}})), OutsideDomain);
}

TEST(Layout, PutsZamba2sTensorsWhereTheModelDoes) {
  const Step call =
      problem_of("ssm_scan_gate", {{"n_head", 112}, {"n_group", 2}, {"n_tokens", 2}, {"layout", "model"}}).call("");
  EXPECT_EQ(call["x"].stride[1], 7424);
  EXPECT_EQ(call["B"].offset - call["x"].offset, 4 * 7168);
  EXPECT_EQ(call["C"].offset - call["x"].offset, 4 * 7296);
  EXPECT_EQ(call["z"].stride[1], 14704);
  EXPECT_EQ(call["dt"].offset - call["z"].offset, 4 * 14592);
}

TEST(Inputs, DependOnTheSeedAndCaseAlone) {
  const auto digest = [](uint64_t seed) {
    const Problem problem = problem_of("ssm_scan_gate", {{"n_tokens", 400}}, seed);
    uint64_t sum = 0;
    for (const auto& [name, tensor] : problem.inputs()) {
      for (const uint32_t word : tensor.as<uint32_t>()) sum = sum * 31 + word;
    }
    return sum;
  };
  EXPECT_EQ(digest(0), 3512540306419789998ULL);  // the same under every compiler and thread count
  EXPECT_NE(digest(1), digest(0));
}

TEST(Suites, ModelsCoversEveryModelAndSmokeEveryOp) {
  std::set<std::string> models;
  std::set<std::string> ops;
  for (const Case& one : suite_cases("models")) models.insert(one.model());
  for (const Case& one : suite_cases("smoke")) ops.insert(one.op().name());
  EXPECT_EQ(models.size(), known_models().size());
  EXPECT_EQ(ops.size(), all_ops().size());
}

TEST(Suites, EdgeFollowsFromEachOpsContract) {
  for (const Op* op : all_ops()) {
    const std::vector<Case> cases = derived_edge_cases(*op);
    const auto takes = [&](const Params& wanted) {
      try {
        return Case(*op, "test", op->edge_sizes().back().with(wanted)), true;
      } catch (const UsageError&) {
        return false;  // such as a row that is shorter than rope's n_dims
      }
    };
    const auto has = [&](const Params& wanted) {
      return std::ranges::any_of(cases, [&](const Case& one) { return one.params().with(wanted) == one.params(); });
    };
    for (const Parameter& parameter : op->parameters()) {
      if (parameter.kind == Parameter::Kind::real) {
        EXPECT_TRUE(has({{parameter.name, takes({{parameter.name, 0.37}}) ? 0.37 : 37.0}})) << parameter.name;
      }
      if (parameter.kind != Parameter::Kind::size || parameter.name == "n_blocks") continue;
      for (const int64_t size : {1, 3, 32, 33}) {
        const Params wanted = {{parameter.name, size}};
        EXPECT_TRUE(has(wanted) || (parameter.divides.empty() && !takes(wanted))) << parameter.name << size;
      }
    }
    for (const std::string& tensor : op->tensor_names())
      EXPECT_TRUE(has({{"layout", "misaligned"}, {"only", tensor}})) << tensor;
  }
}

TEST(Layout, GuardsAWholeTokenAndCanEndEachBufferAtAPage) {
  const Problem problem = problem_of("hc_post_gate", {{"n_embd", 2563}, {"n_tokens", 2}});
  const View out = problem.call("")["out"];
  EXPECT_GE(problem.layout().arena.guard_at(out.offset), out.bytes() / 2);
  const Problem fenced = problem.fenced(4096);
  const std::vector<ByteRange> pages = fenced.layout().arena.mapped_pages();
  for (size_t index = 0; index < fenced.layout().inputs.size(); ++index) {
    EXPECT_LT(pages[index].end - fenced.layout().inputs[index].view.extent().end, 16);
    EXPECT_GT(pages[index + 1].begin, pages[index].end);
  }
}

TEST(Case, DerivesParametersAgainAfterAnOverride) {
  EXPECT_EQ(Case(find_op("hc_post_gate"), "m", {}).with({{"hc", 8}}).name(),
            "hc_post_gate/m/comb=0,hc=8,n_embd=2560,n_tokens=1,scale_in=0.125,scale_out=2");
}

TEST(Parameter, ReadsListsAndRanges) {
  const auto whole = [](int64_t value) { return Value(value); };
  EXPECT_THAT(Parameter{"n"}.parse_list("3, 1:9:x3,8:20:+8"),
              ElementsAre(whole(3), whole(1), whole(3), whole(9), whole(8), whole(16)));
  for (const char* bad :
       {"", "0", "-1", "1.5", "nan", "2147483648", "1,,2", "4:1", "1:4:x1", "1:4:0", "1:2:3:4", "1:99999999"}) {
    EXPECT_THROW(Parameter{"n"}.parse_list(bad), UsageError) << bad;
  }
}

TEST(TensorFile, ADumpedCaseComesBackWithItsLayout) {
  for (const Op* op : all_ops()) {
    const Problem original = problem_of(op->name(), {{"n_tokens", 3}, {"layout", "random"}});
    std::vector<std::string> notes;
    const Problem loaded(
        case_from_file(parse_tensor_file(serialize(file_from_problem(original))), *op, "dump", {}, notes), 1);
    EXPECT_THAT(notes, ElementsAre());
    for (const auto& [name, view] : original.layout().inputs) {
      EXPECT_EQ(loaded.inputs().at(name).bytes, original.inputs().at(name).bytes) << name;
      EXPECT_EQ(loaded.call("")[name].stride, view.stride) << name;
    }
  }
}

TEST(TensorFile, ALyingHeaderIsRefused) {
  const auto refuses = [](const std::string& bytes, const char* cause) {
    EXPECT_THAT([&] { parse_tensor_file(bytes); }, ThrowsMessage<UsageError>(HasSubstr(cause)));
  };
  refuses("abc", "truncated");
  refuses("PK\3\4 a zip archive", "not safetensors");
  refuses(file_with("[]", 0), "not a JSON object");
  refuses(file_with(std::string(100000, '['), 0), "nested");
  refuses(file_with(R"({"x":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}})", 4), "truncated");
  refuses(file_with(R"({"x":{"dtype":"F32","shape":[3],"data_offsets":[0,8]}})", 8), "not its 8 bytes");
  refuses(file_with(R"({"x":{"dtype":"F32","shape":[-2],"data_offsets":[0,8]}})", 8), "not a list of sizes");
  refuses(file_with(R"({"x":{"dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0]}})", 0),
          "not its 0 bytes");
  refuses(
      file_with(
          R"({"x":{"dtype":"F32","shape":[2],"data_offsets":[0,8]},"y":{"dtype":"F32","shape":[1],"data_offsets":[4,8]}})",
          8),
      "overlap");
}

}  // namespace
}  // namespace fusebench
