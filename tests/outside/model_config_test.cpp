#include "bench/outside/model_config.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <string>

#include "core/errors.hpp"
#include "core/files.hpp"

namespace fusebench {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const std::filesystem::path kConfigs = FUSEBENCH_SOURCE_DIR "/tests/outside/configs";

std::string summary(const Model& model) {
  std::string text;
  for (const OpUse& use : model.uses) {
    text += use.op + " " + use.params.to_string() + " x" + std::to_string(use.calls_per_token) + ";";
  }
  return text;
}

std::string summary_of_known(const std::string& name) {
  return summary(*std::ranges::find(known_models(), name, &Model::name));
}

std::string replaced(const std::string& config, const std::string& from, const std::string& to) {
  std::string text = read_file(kConfigs / config);
  return text.replace(text.find(from), from.size(), to);
}

void expect_refused(const std::string& text, const std::string& cause) {
  EXPECT_THAT([&] { parse_model_config(text); }, ThrowsMessage<UsageError>(HasSubstr(cause))) << text;
}

TEST(ModelConfig, GivesTheSizesOfTheModelTable) {
  for (const std::string name : {"zamba2-7b", "mamba2-2.7b", "qwen4exp", "deepseek-v3.2"}) {
    EXPECT_EQ(summary(read_model_config(kConfigs / (name + ".json"))), summary_of_known(name));
  }
}

TEST(ModelConfig, ReadsTheOriginalMamba2Checkpoints) {
  const std::string config =
      R"({"d_model": 2560, "n_layer": 64, "ssm_cfg": {"layer": "Mamba2"}, "attn_layer_idx": []})";
  EXPECT_EQ(summary(parse_model_config(config)), summary_of_known("mamba2-2.7b"));
  expect_refused(R"({"d_model": 2560, "n_layer": 64, "ssm_cfg": {}})", "'Mamba1' is not supported");
}

TEST(ModelConfig, CountsTheLayersThatSelect) {
  const std::string v4 = R"({"model_type": "deepseek_v4", "hidden_size": 64, "hc_mult": 3, "index_topk": 8,
                             "num_hidden_layers": 5)";
  const auto masks = [](const std::string& text) { return parse_model_config(text).uses.at(1).calls_per_token; };
  EXPECT_EQ(summary(parse_model_config(v4 + "}")),
            "hc_post_gate comb=1,hc=3,n_embd=64,scale_in=1 x10;top_k_mask k=8,mask=causal x1;");
  EXPECT_EQ(masks(v4 + R"(, "compress_ratios": [0, 4, 128, 4, 4, 4]})"), 3);
  expect_refused(v4 + R"(, "compress_ratios": [4]})", "must be a list of 5 layers");
  EXPECT_EQ(masks(replaced("qwen4exp.json", R"("num_hidden_layers": 48)",
                           R"("num_hidden_layers": 3,
                              "layer_types": ["full_attention", "linear_attention", "indexed_attention"])")),
            2);
}

TEST(ModelConfig, AFlatQwenWithoutAnIndexerOnlyGates) {
  const Model model =
      parse_model_config(R"({"model_type": "qwen4_exp", "hidden_size": 128, "hc_count": 2, "num_hidden_layers": 4})");
  EXPECT_EQ(model.name, "qwen4exp-config");
  EXPECT_EQ(summary(model), "hc_post_gate hc=2,layout=model,n_embd=128 x8;");
}

TEST(ModelConfig, ReadsTheSameAsWindowsSavesIt) {
  std::string crlf;
  for (const char letter : read_file(kConfigs / "zamba2-7b.json"))
    crlf += letter == '\n' ? "\r\n" : std::string(1, letter);
  std::string utf16 = "\xff\xfe";
  for (const char letter : crlf) utf16 += {letter, '\0'};
  for (const std::string& text : {crlf, "\xef\xbb\xbf" + crlf, utf16}) {
    EXPECT_EQ(summary(parse_model_config(text)), summary_of_known("zamba2-7b"));
  }
}

TEST(ModelConfig, NamesWhatIsWrong) {
  expect_refused(replaced("zamba2-7b.json", "mamba_d_state", "d_state"), "'mamba_d_state' is missing");
  expect_refused(replaced("qwen4exp.json", "hc_count", "hc"), "'text_config.hc_count' is missing");
  expect_refused(replaced("zamba2-7b.json", "zamba2", "llama"), "'llama' is not supported");
  expect_refused(replaced("zamba2-7b.json", "112", "0"), "'n_mamba_heads' is 0");
  expect_refused(replaced("zamba2-7b.json", "112", "\"112\""), "must be a whole number");
  expect_refused(replaced("zamba2-7b.json", "112", "113"), "'n_mamba_heads' (113) must divide");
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
