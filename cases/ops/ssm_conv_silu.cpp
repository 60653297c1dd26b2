#include <fmt/format.h>

#include "cases/ops/layer_op.hpp"
#include "cases/ops/state_slots.hpp"
#include "core/errors.hpp"

namespace fusebench {
namespace {

using Kind = Parameter::Kind;

constexpr int64_t kMostTaps = 64;

void add_nodes(const Problem& problem, Chain& chain, bool as_upstream) {
  const Params& params = problem.params();
  const int64_t snapshots = std::min(params.integer("snapshots"), params.integer("n_tokens"));
  if (snapshots > kMostTaps) throw OutsideDomain("the chain would copy too many snapshots one by one");
  std::string text = R"(
      old = reshape(get_rows(reshape(state, [-1, n_channels * (d_conv - 1)]), ids), [n_seqs, n_channels, d_conv - 1])
      joined = concat(old, permute(x, [0, 2, 1]), 2)
  )";
  for (int64_t age = 0; age < snapshots; ++age) {
    text += fmt::format("window = reshape(slice(joined, 2, n_tokens - {}, d_conv - 1), [1, n_seqs, n_channels, -1])\n",
                        age);
    text += age > 0 ? "state_out = concat(state_out, window, 0)\n" : "state_out = cont(window)\n";
  }
  const bool has_bias = params.integer("bias") != 0;
  text += has_bias ? "y = silu(add(ssm_conv(joined, weight), bias))" : "y = silu(ssm_conv(joined, weight))";
  Dims counts(2 + snapshots, 1);
  counts.push_back(2 + has_bias);
  add_chain_text(text, problem, chain, as_upstream ? Grouping{{"cuda", counts}, {"vulkan", counts}} : Grouping());
}

class SsmConvSilu final : public LayerOp {
 public:
  std::string name() const override { return "ssm_conv_silu"; }

  std::vector<Parameter> parameters() const override {
    return {{"n_channels", Kind::size, 256}, {"d_conv", Kind::size, 4},       {"n_tokens", Kind::size, 1},
            {"n_seqs", Kind::size, 1},       {"snapshots", Kind::size, 1},    {"bias", Kind::flag, 0},
            {"slots", Kind::size},           {"columns_before", Kind::whole}, {"columns_after", Kind::whole}};
  }

  void complete(Params& params) const override {
    if (const int64_t taps = params.integer("d_conv"); taps < 2 || taps > kMostTaps)
      throw UsageError(fmt::format("d_conv is {}, but must be from 2 to {}", taps, kMostTaps));
    if (std::min(params.integer("columns_before", 0), params.integer("columns_after", 0)) < 0)
      throw UsageError("columns_before and columns_after must not be negative");
    LayerOp::complete(params);
  }

  Signature signature(const Params& params) const override {
    const int64_t channels = params.integer("n_channels"), taps = params.integer("d_conv");
    const Dims rows = {params.integer("n_seqs"), params.integer("n_tokens"), channels};
    Signature tensors{.inputs = {{"state", {slots_of(params), channels, taps - 1}},
                                 {"ids", {rows[0]}, -1, DType::i32},
                                 {"x", rows, 1},
                                 {"weight", {channels, taps}}},
                      .outputs = {{"y", rows, 1}, state_out_spec(params, {channels, taps - 1})}};
    if (params.integer("bias")) tensors.inputs.push_back({"bias", {channels}});
    const int64_t before = params.integer("columns_before", 0);
    tensors.model_rows = {{before + channels + params.integer("columns_after", 0), {{"x", before}}}};
    return tensors;
  }

  std::vector<Variant> variants() const override { return fused_and_chains(add_nodes); }

  Work work(const Params& params) const override { return Op::work(with_slots_in_use(params)); }

  Baselines baselines(const Params& /*params*/, const DeviceInfo& /*device*/) const override {
    return {Role::upstream, Role::upstream, Role::unfused};
  }

  std::vector<Params> edge_sizes() const override {
    return {{{"n_channels", 64}, {"n_seqs", 2}}, {{"n_channels", 64}, {"n_seqs", 2}, {"n_tokens", 37}, {"bias", 1}}};
  }

  void generate(const Params& params, Random random, Tensors& inputs) const override {
    for (const char* input : {"state", "x"}) fill_bell(inputs[input], random.fork(input), 2);
    fill_uniform(inputs["weight"], random.fork("weight"), -0.5, 0.5);
    if (inputs.contains("bias")) fill_uniform(inputs["bias"], random.fork("bias"), -0.5, 0.5);
    generate_ids(params, random.fork("ids"), inputs["ids"]);
  }

  Params infer(Tensors& inputs, const Params& /*stated*/) const override {
    const Dims x = shape_of(inputs, "x", "S,T,C");
    return {{"n_seqs", x[0]},
            {"n_tokens", x[1]},
            {"n_channels", x[2]},
            {"d_conv", shape_of(inputs, "weight", "C,W")[1]},
            {"slots", shape_of(inputs, "state", "slots,C,W-1")[0]},
            {"bias", int64_t{inputs.contains("bias")}}};
  }

  std::vector<std::string> add_default_inputs(Tensors& inputs) const override {
    // PyTorch's Conv1d keeps its weights as [C,1,W].
    if (const auto weight = inputs.find("weight"); weight != inputs.end()) {
      if (Dims& shape = weight->second.shape; shape.size() == 3 && shape[1] == 1) shape.erase(shape.begin() + 1);
    }
    const Dims x = shape_of(inputs, "x", "S,T,C");
    return add_default_states(inputs, {x[0], x[2], shape_of(inputs, "weight", "C,W")[1] - 1}, "slots,C,W-1");
  }

  std::vector<ForeignFeature> foreign_features() const override {
    std::vector<ForeignFeature> features = foreign_batching();
    features.push_back({{"activation"}, "choice of activation: it is always silu"});
    return features;
  }

  void validate(const Params& params, const Tensors& inputs) const override { validate_ids(params, inputs.at("ids")); }
};

const Registration<OpPointer> kOp = {{"ssm_conv_silu", std::make_shared<SsmConvSilu>()}};

}  // namespace
}  // namespace fusebench
