#include "core/kernels/moe_route.hpp"

#include <fmt/format.h>

#include <array>

#include "cases/ops/layer_op.hpp"

namespace fusebench {
namespace {

using Kind = Parameter::Kind;

void add_unfused(const Problem& problem, Chain& chain) {
  constexpr std::array kGates = {"soft_max(logits)", "sigmoid(logits)", "sqrt(softplus(logits))"};
  const Params& params = problem.params();
  std::string text =
      fmt::format(R"(
      p = {}
      ids = top_k({}, k)
      weights = reshape(get_rows(reshape(p, [n_tokens, n_expert, 1]), ids), [n_tokens, k])
      )",
                  kGates.at(static_cast<int>(gating_of(params))), params.integer("bias") ? "add(p, bias)" : "p");
  if (params.integer("normalize"))
    text += fmt::format("weights = div(weights, clamp(sum_rows(weights), {}, inf))\n", double{kLeastWeightSum});
  if (params.real("scale") != 1) text += "weights = scale(weights, scale)";
  add_chain_text(text, problem, chain);
  for (Step& step : chain.steps()) {
    if (step.scalars.has("any_order")) step.scalars.set("any_order", 0);
  }
}

class MoeRoute final : public LayerOp {
 public:
  std::string name() const override { return "moe_route"; }

  std::vector<Parameter> parameters() const override {
    return {{"n_expert", Kind::size, 512}, {"k", Kind::size, 10},
            {"n_tokens", Kind::size, 1},   {"gating", Kind::choice, "softmax", kGatings},
            {"normalize", Kind::flag, 1},  {"scale", Kind::real, 1.0},
            {"bias", Kind::flag, 0}};
  }

  Signature signature(const Params& params) const override {
    const int64_t tokens = params.integer("n_tokens"), experts = params.integer("n_expert");
    const Dims picks = {tokens, params.integer("k")};
    Signature tensors{.inputs = {{"logits", {tokens, experts}, 0}},
                      .outputs = {{"ids", picks, 0, DType::i32}, {"weights", picks, 0}}};
    if (params.integer("bias")) tensors.inputs.push_back({"bias", {experts}});
    return tensors;
  }

  std::vector<Variant> variants() const override { return {fused(), {"unfused", add_unfused, Role::unfused}}; }

  /// Upstream fuses the whole chain too.
  Baselines baselines(const Params& /*params*/, const DeviceInfo& /*device*/) const override {
    return {Role::unfused, Role::fused, Role::fused};
  }

  std::vector<Params> edge_sizes() const override {
    return {{{"n_expert", 64}, {"k", 3}, {"n_tokens", 3}},
            {{"n_expert", 300}, {"k", 6}, {"n_tokens", 3}, {"gating", "sqrt_softplus"}, {"bias", 1}, {"scale", 1.5}}};
  }

  void generate(const Params& /*params*/, Random random, Tensors& inputs) const override {
    fill_bell(inputs["logits"], random.fork("logits"), 2);
    if (inputs.contains("bias")) fill_bell(inputs["bias"], random.fork("bias"), 0.1);
  }

  Params infer(Tensors& inputs, const Params& /*stated*/) const override {
    const Dims logits = shape_of(inputs, "logits", "T,X");
    return {{"n_tokens", logits[0]}, {"n_expert", logits[1]}, {"bias", int64_t{inputs.contains("bias")}}};
  }

  std::vector<std::string> required_scalars() const override { return {"k"}; }

  std::vector<ForeignFeature> foreign_features() const override {
    return {{{"n_group", "topk_group", "num_expert_group"}, "groups of experts"},
            {{"e_score_correction_bias"}, "such input; save it as 'bias'"}};
  }
};

const Registration<OpPointer> kOp = {{"moe_route", std::make_shared<MoeRoute>()}};

}  // namespace
}  // namespace fusebench
