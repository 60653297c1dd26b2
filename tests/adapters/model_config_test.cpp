#include "adapters/model_config/model_config.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <set>
#include <string>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/json.hpp"

namespace fusebench {
namespace {

using testing::Contains;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::ThrowsMessage;

const std::filesystem::path kConfigs = FUSEBENCH_SOURCE_DIR "/tests/adapters/configs";

/// The calls that a token makes, with every parameter spelled out.
std::multiset<std::string> token_of(const Model& model) {
  std::multiset<std::string> calls;
  for (const OpUse& use : model.uses) {
    if (use.calls_per_token > 0)
      calls.insert(fmt::format("{} x{}", Case(find_op(use.ops.back()), "", use.params).name(), use.calls_per_token));
  }
  return calls;
}

std::multiset<std::string> token_of_known(const std::string& name) {
  return token_of(*std::ranges::find(known_models(), name, &Model::name));
}

/// "PARAMS xCALLS", of the first use whose token calls `op`.
std::string use_of(const std::string& config, const std::string& op) {
  for (const OpUse& use : parse_model_config(config).model.uses) {
    if (use.ops.back() == op) return fmt::format("{} x{}", use.params.to_string(), use.calls_per_token);
  }
  return "none";
}

std::string replaced(const std::string& config, const std::string& from, const std::string& to) {
  std::string text = read_file(kConfigs / config);
  return text.replace(text.find(from), from.size(), to);
}

void expect_refused(const std::string& text, const std::string& cause) {
  EXPECT_THAT([&] { parse_model_config(text); }, ThrowsMessage<UsageError>(HasSubstr(cause))) << text;
}

TEST(ModelConfig, GivesTheTokensOfTheModelTable) {
  for (const std::string name : {"zamba2-7b", "qwen4exp"}) {
    const ConfigModel read = read_model_config(kConfigs / (name + ".json"));
    EXPECT_EQ(token_of(read.model), token_of_known(name));
    EXPECT_THAT(read.left_out, IsEmpty());
  }
  for (const std::string name : {"mamba2-2.7b", "deepseek-v3.2"})
    EXPECT_THAT(token_of(read_model_config(kConfigs / (name + ".json")).model), IsSupersetOf(token_of_known(name)));
}

TEST(ModelConfig, ReadsTheOriginalCheckpoints) {
  const std::string config = R"({"d_model": 2560, "n_layer": 64, "attn_layer_idx": [], "ssm_cfg": )";
  EXPECT_THAT(token_of(parse_model_config(config + R"({"layer": "Mamba2"}})").model),
              IsSupersetOf(token_of_known("mamba2-2.7b")));
  EXPECT_EQ(use_of(config + "{}}", "ssm_scan_gate"), "d_state=16,head_dim=1,mamba1=1,n_group=1,n_head=5120 x64");
}

TEST(ModelConfig, SizesEveryFamily) {
  const Json families = parse_json(read_file(kConfigs / "families.json"));
  for (const Json& family : families) {
    for (const auto& [op, expected] : family["uses"].items())
      EXPECT_EQ(use_of(compact(family["config"]), op), expected) << family["config"]["model_type"] << " " << op;
  }
  EXPECT_GE(families.size(), 16U);
}

TEST(ModelConfig, CountsTheLayersThatSelect) {
  const std::string v4 = R"({"model_type": "deepseek_v4", "hidden_size": 64, "hc_mult": 3, "index_topk": 8,
                             "num_hidden_layers": 5)";
  EXPECT_EQ(use_of(v4 + "}", "top_k_select_mask"), "k=8,mask=causal x1");
  EXPECT_THAT(use_of(v4 + R"(, "compress_ratios": [0, 4, 128, 4, 4, 4]})", "top_k_select_mask"), EndsWith("x3"));
  expect_refused(v4 + R"(, "compress_ratios": [4]})", "must be a list of 5 layers");
  const auto qwen_with = [](const std::string& last) {
    return replaced(
        "qwen4exp.json", R"("num_hidden_layers": 48)",
        R"("num_hidden_layers": 3, "layer_types": ["full_attention", "linear_attention", ")" + last + "\"]");
  };
  for (const char* name : {"indexed_attention", "qwen_sparse_attention"})
    EXPECT_THAT(use_of(qwen_with(name), "top_k_select_mask"), EndsWith("x2"));
  expect_refused(qwen_with("novel_attention"), "\"novel_attention\", which is no kind of layer");
}

TEST(ModelConfig, SaysWhatItLeavesOut) {
  const std::string flat = R"({"model_type": "qwen4_exp", "hidden_size": 128, "hc_count": 2, "num_hidden_layers": 4})";
  const ConfigModel read = parse_model_config(flat);
  EXPECT_EQ(read.model.name, "qwen4exp-config");
  EXPECT_EQ(use_of(flat, "hc_post_gate_norm"), "eps=1e-06,hc=2,layout=model,n_embd=128 x8");
  EXPECT_EQ(use_of(flat, "top_k_select_mask"), "none");
  EXPECT_THAT(read.left_out, Contains(HasSubstr("gated_delta_net, ssm_conv_silu: the key 'linear_key_head_dim'")));
  EXPECT_THAT(read.model.note, HasSubstr("moe_route"));
  EXPECT_THAT(read_model_config(kConfigs / "deepseek-v3.2.json").left_out,
              Contains(HasSubstr("moe_route: it picks groups of experts first")));
}

TEST(ModelConfig, NeverGuessesASize) {
  const std::string falcon = R"({"model_type": "falcon_h1", "mamba_d_state": 128, "mamba_expand": 2,
                                 "mamba_n_groups": 1, "mamba_n_heads": 24, "num_hidden_layers": 36)";
  expect_refused(falcon + "}", "'mamba_d_head' is missing ('mamba_d_ssm' or 'hidden_size' would serve too)");
  // Without the key, transformers takes a width of its own and not this product.
  expect_refused(falcon + R"(, "hidden_size": 1536})", "'mamba_d_ssm'");
  EXPECT_THAT(
      use_of(falcon + R"(, "hidden_size": 1536, "mamba_d_ssm": null, "mamba_d_head": "auto"})", "ssm_scan_gate"),
      HasSubstr("head_dim=128"));
}

TEST(ModelConfig, ReadsTheSameAsWindowsSavesIt) {
  std::string crlf;
  for (const char letter : read_file(kConfigs / "zamba2-7b.json"))
    crlf += letter == '\n' ? "\r\n" : std::string(1, letter);
  std::string utf16 = "\xff\xfe";
  for (const char letter : crlf) utf16 += {letter, '\0'};
  for (const std::string& text : {crlf, "\xef\xbb\xbf" + crlf, utf16}) {
    EXPECT_EQ(token_of(parse_model_config(text).model), token_of_known("zamba2-7b"));
  }
}

TEST(ModelConfig, NamesWhatIsWrong) {
  expect_refused(replaced("zamba2-7b.json", "mamba_d_state", "d_state"), "'mamba_d_state' is missing");
  expect_refused(replaced("qwen4exp.json", "hc_count", "hc"), "'text_config.hc_count' is missing");
  expect_refused(replaced("zamba2-7b.json", "zamba2", "llama"), "'llama' is not supported");
  expect_refused(replaced("zamba2-7b.json", "112", "0"), "'n_mamba_heads' is 0");
  expect_refused(replaced("zamba2-7b.json", "112", "\"112\""), "must be a whole number");
  expect_refused(replaced("zamba2-7b.json", "112", "114"), "'n_mamba_heads' (114) must divide");
  expect_refused(replaced("mamba2-2.7b.json", "\"n_groups\": 1", "\"n_groups\": 3"), "'n_groups' (3) must divide");
  expect_refused(replaced("deepseek-v3.2.json", "61", "1e30"), "'num_hidden_layers'");
  expect_refused("{}", "'model_type' is missing");
  expect_refused("[]", "one JSON object");
  expect_refused("{\n\"model_type\": ", "line 2");
}

TEST(ModelConfig, LooksForTheFileInAFolder) {
  EXPECT_THAT([] { read_model_config(kConfigs); }, ThrowsMessage<UsageError>(HasSubstr("configs/config.json")));
}

}  // namespace
}  // namespace fusebench
