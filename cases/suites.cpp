#include "cases/suites.hpp"

#include <algorithm>

#include "cases/edge/edge.hpp"

namespace fusebench {
namespace {

using Sizes = std::vector<Params>;

constexpr int64_t kPrefillTokens = 512;
constexpr int64_t kBatchedSeqs = 32;
constexpr int64_t kContext = 32768;

bool has_parameter(const OpUse& use, const std::string& name) {
  return std::ranges::count(find_op(use.op).parameters(), name, &Parameter::name) > 0;
}

Params tokens(int64_t count) { return {{"n_tokens", count}}; }

/// An op that knows no sequences sees a batch as so many tokens.
Params batch(const OpUse& use, int64_t seqs) { return {{has_parameter(use, "n_seqs") ? "n_seqs" : "n_tokens", seqs}}; }

Sizes at_contexts(const OpUse& use, const Sizes& sizes, std::initializer_list<int64_t> contexts) {
  if (!has_parameter(use, "n_kv")) return sizes;
  Sizes result;
  for (const int64_t context : contexts) {
    for (const Params& size : sizes) result.push_back(size.with({{"n_kv", context}}));
  }
  return result;
}

/// The further prefill sizes that the published figures cover.
Sizes headline_sizes(const Model& model, const std::string& op) {
  if (model.name == "qwen4exp" && op.starts_with("hc_post_gate")) return {tokens(4096)};
  if (model.name == "zamba2-7b" && op == "ssm_scan") return {tokens(128), tokens(2048)};
  return {};
}

Sizes model_sizes(const Model& model, const OpUse& use) {
  if (!model.featured) return at_contexts(use, {tokens(1), tokens(kPrefillTokens)}, {kContext});
  return at_contexts(use, {tokens(1), batch(use, kBatchedSeqs), tokens(kPrefillTokens)}, {4096, kContext, 131072});
}

Sizes sweep_sizes(const OpUse& use) {
  Sizes sizes;
  for (const int64_t count : {1, 2, 7, 16, 33, 128, 513}) sizes.push_back(tokens(count));
  for (const int64_t seqs : {3, 8, 64}) sizes.push_back(batch(use, seqs));
  sizes = at_contexts(use, sizes, {4096, 50001, 262144});
  for (Params& size : at_contexts(use, {tokens(2048), tokens(8192)}, {8192})) sizes.push_back(std::move(size));
  return sizes;
}

void add(std::vector<Case>& cases, const Model& model, const OpUse& use, const std::string& op, const Sizes& sizes) {
  for (const Params& size : sizes) cases.emplace_back(find_op(op), model.name, use.params.with(size));
}

std::vector<Case> model_cases(const std::vector<Model>& models, bool with_sweeps) {
  std::vector<Case> cases;
  for (const Model& model : models) {
    for (const OpUse& use : model.uses) {
      for (const std::string& op : {use.op, deeper_fusion_of(use.op).deeper_op}) {
        // Outside the featured models a deeper fusion is covered at decode, where it saves the most.
        const bool in_depth = model.featured || op == use.op;
        add(cases, model, use, op, in_depth ? model_sizes(model, use) : Sizes{decode_size(use)});
        add(cases, model, use, op, headline_sizes(model, op));
        if (with_sweeps) add(cases, model, use, op, sweep_sizes(use));
      }
    }
  }
  return cases;
}

/// Models' own widths, with fewer heads and a short context: between them, every variant and every tuned path.
std::vector<Case> smoke_cases() {
  struct Shrunk {
    const char* model;
    size_t use;
    Params size;
  };
  const std::vector<Shrunk> table = {
      {"qwen4exp", 0, tokens(2)},
      {"deepseek-v4-flash", 0, tokens(3)},
      {"zamba2-7b", 0, {{"n_head", 4}, {"n_seqs", 2}}},
      {"zamba2-7b", 0, {{"n_head", 2}, {"n_tokens", 70}}},
      {"qwen4exp", 1, {{"n_kv", 4096}, {"n_tokens", 2}}},
      {"deepseek-v3.2", 0, {{"n_kv", 4096}, {"n_tokens", 3}, {"mask", "random"}}},
  };
  std::vector<Case> cases;
  for (const Shrunk& entry : table) {
    const Model& model = *std::ranges::find(known_models(), entry.model, &Model::name);
    const OpUse& use = model.uses[entry.use];
    for (const std::string& op : {use.op, deeper_fusion_of(use.op).deeper_op}) add(cases, model, use, op, {entry.size});
  }
  return cases;
}

}  // namespace

const std::vector<std::string>& suite_names() {
  static const std::vector<std::string> names = {"smoke", "models", "edge", "full"};
  return names;
}

Params decode_size(const OpUse& use) { return at_contexts(use, {tokens(1)}, {kContext})[0]; }

std::vector<Case> suite_cases(const std::string& suite, const std::vector<Model>& models) {
  if (suite == "smoke") return smoke_cases();
  if (suite == "edge") return edge_cases();
  if (suite == "models") return model_cases(models, false);
  std::vector<Case> cases = smoke_cases();
  for (const auto& more : {edge_cases(), model_cases(models, true)})
    cases.insert(cases.end(), more.begin(), more.end());
  return cases;
}

}  // namespace fusebench
