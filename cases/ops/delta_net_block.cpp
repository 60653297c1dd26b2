#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cases/ops/gated_delta_net.hpp"
#include "cases/ops/state_slots.hpp"

namespace fusebench {
namespace {

/// Upstream's CUDA folds each SCALE into its norm, and the state's CPY into the op. Both backends join SOFTPLUS and
/// MUL.
void add_nodes(const Problem& problem, Chain& chain, bool as_upstream) {
  const Params& params = problem.params();
  const bool folds_copy = as_upstream && chain.backend() == "cuda";
  const std::string text = fmt::format(
      R"(
      old = reshape(get_rows(reshape(state, [-1, n_head * head_dim * head_dim]), ids), [n_seqs, n_head, head_dim, head_dim])
      queries = scale(rms_norm(q, eps / head_dim), {0})
      keys = scale(rms_norm(k, eps / head_dim), {0})
      g = reshape(mul(softplus(add(alpha, dt_bias)), A), [n_seqs, n_tokens, n_head, 1])
      out, new = gated_delta_net(queries, keys, v, g, sigmoid(b), old, "{1}", snapshots = {2})
      state_out = {3}
      )",
      1 / std::sqrt(static_cast<double>(params.integer("head_dim"))), params.text("head_order"),
      std::min(params.integer("snapshots"), params.integer("n_tokens")), folds_copy ? "new" : "cont(new)");
  const Dims counts = folds_copy ? Dims{1, 2, 2, 1, 2, 1, 1} : Dims{1, 1, 1, 1, 1, 1, 2, 1, 1, 1};
  add_chain_text(text, problem, chain, as_upstream ? Grouping{{"cuda", counts}, {"vulkan", counts}} : Grouping());
  for (Step& step : chain.steps()) {
    if (as_upstream && step.kernel == "gated_delta_net" && chain.backend() != "ggml") step.kernel += "_simple";
  }
}

class DeltaNetBlock final : public GatedDeltaNet {
 public:
  std::string name() const override { return "delta_net_block"; }

  std::vector<Parameter> parameters() const override {
    std::vector<Parameter> all = shared_parameters();
    all.insert(all.end(), {{"eps", Parameter::Kind::real, 1e-6}, {"slots", Parameter::Kind::size}});
    return all;
  }

  Signature signature(const Params& params) const override {
    Signature tensors = GatedDeltaNet::signature(params);
    const Dims gates = {params.integer("n_seqs"), params.integer("n_tokens"), params.integer("n_head")};
    const auto first = std::ranges::find(tensors.inputs, "g", &TensorSpec::name);
    tensors.inputs.insert(tensors.inputs.erase(first, first + 2), {{"alpha", gates, 1},
                                                                   {"b", gates, 1},
                                                                   {"dt_bias", {gates[2]}},
                                                                   {.name = "A", .shape = {gates[2]}, .sign = -1}});
    tensors.inputs.push_back({"ids", {gates[0]}, -1, DType::i32});
    return tensors;
  }

  std::vector<Variant> variants() const override { return fused_and_chains(add_nodes); }

  Baselines baselines(const Params& /*params*/, const DeviceInfo& /*device*/) const override {
    return {Role::upstream, Role::upstream, Role::unfused};
  }

  void generate(const Params& params, Random random, Tensors& inputs) const override {
    for (const char* input : {"q", "k", "v", "alpha"}) fill_bell(inputs[input], random.fork(input));
    fill_bell(inputs["b"], random.fork("b"), 2);
    fill_bell(inputs["state"], random.fork("state"), 0.2);
    fill_uniform(inputs["dt_bias"], random.fork("dt_bias"), -3, -1);
    // Softplus then gives about an eighth.
    fill(inputs["A"], [&](int64_t head) { return -8 * usual_decay_rate(random.fork("rates"), head); });
    generate_ids(params, random.fork("ids"), inputs["ids"]);
  }

  Params infer(Tensors& inputs, const Params& /*stated*/) const override {
    return infer_shared(inputs).with({{"slots", shape_of(inputs, "state", "slots,Hv,D,D")[0]}});
  }

  void validate(const Params& params, const Tensors& inputs) const override { validate_ids(params, inputs.at("ids")); }
};

const Registration<OpPointer> kOp = {{"delta_net_block", std::make_shared<DeltaNetBlock>()}};

}  // namespace
}  // namespace fusebench
