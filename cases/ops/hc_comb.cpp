#include "core/kernels/hc_comb.hpp"

#include "cases/ops/layer_op.hpp"

namespace fusebench {
namespace {

using Kind = Parameter::Kind;

void add_unfused(const Problem& problem, Chain& chain) {
  const std::string over_destinations = "comb = div(comb, scale(sum_rows(comb), 1, eps))\n";
  const std::string over_sources =
      "comb = div(comb, reshape(scale(sum_rows(permute(comb, [0, 2, 1])), 1, eps), [n_tokens, 1, 4]))\n";
  std::string text = R"(
      logits = add(mul(slice(mixes, 1, 8, 16), slice(scale, 0, 2, 1)), slice(base, 0, 8, 16))
      comb = scale(soft_max(reshape(logits, [n_tokens, 4, 4])), 1, eps)
  )" + over_sources;
  for (int64_t round = 1; round < problem.params().integer("n_iter"); ++round) text += over_destinations + over_sources;
  add_chain_text(text, problem, chain);
}

class HcComb final : public LayerOp {
 public:
  std::string name() const override { return "hc_comb"; }

  std::vector<Parameter> parameters() const override {
    return {{"n_tokens", Kind::size, 1}, {"eps", Kind::real, 1e-6}, {"n_iter", Kind::size, 20}};
  }

  Signature signature(const Params& params) const override {
    const int64_t tokens = params.integer("n_tokens"), mixes = kFirstCombMix + kCombSize;
    return {.inputs = {{"mixes", {tokens, mixes}, 0}, {"scale", {kCombScale + 1}}, {"base", {mixes}}},
            .outputs = {{"comb", {tokens, kCombStreams, kCombStreams}, 0}}};
  }

  std::vector<Variant> variants() const override { return {fused(), {"unfused", add_unfused, Role::unfused}}; }

  /// The gates' mixes, and their scales, are not read.
  Work work(const Params& params) const override {
    const int64_t comb_bytes = kCombSize * size_of(DType::f32), tokens = params.integer("n_tokens");
    return {.read = (tokens + 1) * comb_bytes + size_of(DType::f32), .written = tokens * comb_bytes};
  }

  /// Upstream has an op for it.
  Baselines baselines(const Params& /*params*/, const DeviceInfo& /*device*/) const override {
    return {Role::unfused, Role::fused, Role::fused};
  }

  std::vector<Params> edge_sizes() const override { return {{{"n_tokens", 5}}}; }

  void generate(const Params& /*params*/, Random random, Tensors& inputs) const override {
    fill_bell(inputs["mixes"], random.fork("mixes"), 2);
    fill_uniform(inputs["scale"], random.fork("scale"), 0.5, 1.5);
    fill_bell(inputs["base"], random.fork("base"));
  }

  Params infer(Tensors& inputs, const Params& /*stated*/) const override {
    return {{"n_tokens", shape_of(inputs, "mixes", "T,24")[0]}};
  }
};

const Registration<OpPointer> kOp = {{"hc_comb", std::make_shared<HcComb>()}};

}  // namespace
}  // namespace fusebench
