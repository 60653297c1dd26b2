#include "cases/ops/gated_delta_net.hpp"

#include <cmath>

#include "cases/ops/state_slots.hpp"

namespace fusebench {
namespace {

using Kind = Parameter::Kind;

const Registration<OpPointer> kOp = {{"gated_delta_net", std::make_shared<GatedDeltaNet>()}};

}  // namespace

std::vector<Parameter> GatedDeltaNet::shared_parameters() {
  return {{"head_dim", Kind::size, 128},
          {"n_head", Kind::size, 4},
          {"n_key_head", Kind::size, 2, {}, "n_head"},
          {"n_tokens", Kind::size, 1},
          {"n_seqs", Kind::size, 1},
          {"snapshots", Kind::size, 1},
          {"head_order", Kind::choice, "tiled", {"tiled", "grouped"}}};
}

std::vector<Parameter> GatedDeltaNet::parameters() const {
  std::vector<Parameter> all = shared_parameters();
  all.push_back({"per_channel", Kind::flag, 0});
  return all;
}

Signature GatedDeltaNet::signature(const Params& params) const {
  const int64_t seqs = params.integer("n_seqs"), tokens = params.integer("n_tokens");
  const int64_t heads = params.integer("n_head"), size = params.integer("head_dim");
  const Dims keys = {seqs, tokens, params.integer("n_key_head"), size}, values = {seqs, tokens, heads, size};
  // Capped only so that absurd sizes reach the check of the limits without overflowing.
  const int64_t key_width = std::min(keys[2] * size, 4 * kMaxSize), value_width = std::min(heads * size, 4 * kMaxSize);
  return {.inputs = {{"q", keys, 1},
                     {"k", keys, 1},
                     {"v", values, 1},
                     {.name = "g",
                      .shape = {seqs, tokens, heads, params.integer("per_channel", 0) ? size : 1},
                      .token_axis = 1,
                      .sign = -1},
                     {.name = "beta", .shape = {seqs, tokens, heads}, .token_axis = 1, .sign = 1},
                     {"state", {slots_of(params), heads, size, size}}},
          .outputs = {{"out", values, 1}, state_out_spec(params, {heads, size, size})},
          .model_rows = {{2 * key_width + value_width, {{"q", 0}, {"k", key_width}, {"v", 2 * key_width}}}}};
}

std::vector<Variant> GatedDeltaNet::variants() const {
  return {fused(), launch_of("simple", Role::upstream, "gated_delta_net_simple")};
}

Work GatedDeltaNet::work(const Params& params) const {
  Work work = Op::work(with_slots_in_use(params));
  // Walked or chunked, every token reads each state twice and enters it once.
  work.multiply_adds = 3 * product(signature(params).outputs[0].shape) * params.integer("head_dim");
  return work;
}

Baselines GatedDeltaNet::baselines(const Params& /*params*/, const DeviceInfo& /*device*/) const {
  return {Role::upstream, Role::upstream, Role::fused};
}

std::vector<Params> GatedDeltaNet::edge_sizes() const {
  const Params decode = {{"head_dim", 32}, {"n_seqs", 2}};
  return {decode, decode.with({{"n_tokens", 70}})};
}

void set_row_lengths(HostTensor& tensor, double length) {
  const int64_t columns = tensor.shape.back();
  parallel_for(tensor.elements() / columns, columns, [&](int64_t index) {
    const std::span<float> row = tensor.as<float>().subspan(index * columns, columns);
    double squares = 0;
    for (const double value : row) squares += value * value;
    for (float& value : row) value = squares > 0 ? static_cast<float>(value * length / std::sqrt(squares)) : 0;
  });
}

double usual_decay_rate(Random random, int64_t head) {
  constexpr int kOctaves = 11, kStep = 4;  // so that even two neighbours differ widely
  return std::ldexp(1.0, -static_cast<int>((random.below(0, kOctaves) + kStep * head) % kOctaves));
}

void GatedDeltaNet::generate(const Params& params, Random random, Tensors& inputs) const {
  for (const char* input : {"q", "k", "v"}) fill_bell(inputs[input], random.fork(input));
  for (const char* input : {"q", "k"}) set_row_lengths(inputs[input], 1);
  fill_bell(inputs["state"], random.fork("state"), 0.2);
  fill_uniform(inputs["beta"], random.fork("beta"), 0.02, 0.98);
  HostTensor& g = inputs["g"];
  const Random rates = random.fork("rates"), shares = random.fork("g");
  const int64_t heads = params.integer("n_head");
  fill(g, [&](int64_t index) {
    return -usual_decay_rate(rates, index / g.shape.back() % heads) * shares.uniform(index, 0.1, 2);
  });
}

Params GatedDeltaNet::infer_shared(const Tensors& inputs) {
  const Dims v = shape_of(inputs, "v", "S,T,Hv,D");
  return {{"n_seqs", v[0]},
          {"n_tokens", v[1]},
          {"n_head", v[2]},
          {"head_dim", v[3]},
          {"n_key_head", shape_of(inputs, "k", "S,T,Hk,D")[2]}};
}

Params GatedDeltaNet::infer(Tensors& inputs, const Params& /*stated*/) const {
  const Dims v = shape_of(inputs, "v", "S,T,Hv,D");
  // Most libraries keep a scalar g without its last axis.
  if (inputs.contains("g") && inputs["g"].elements() * v[3] == product(v) && inputs["g"].shape.back() == v[2] &&
      v[2] > 1)
    inputs["g"].shape.push_back(1);
  return infer_shared(inputs).with({{"per_channel", int64_t{shape_of(inputs, "g", "S,T,Hv,1 or D")[3] > 1}}});
}

std::vector<std::string> GatedDeltaNet::add_default_inputs(Tensors& inputs) const {
  const Dims v = shape_of(inputs, "v", "S,T,Hv,D");
  if (inputs.contains("initial_state") && !inputs.contains("state")) return {};
  return add_default_states(inputs, {v[0], v[2], v[3], v[3]}, "slots,Hv,D,D", tensor_names().contains("ids"));
}

std::vector<ForeignFeature> GatedDeltaNet::foreign_features() const {
  std::vector<ForeignFeature> features = foreign_batching();
  features.insert(features.end(),
                  {{{"scale"}, "scale of its own: q is divided by the root of its size"},
                   {{"initial_state"}, "such input; save it as 'state', with the value's index before the key's"},
                   {{"use_qk_l2norm_in_kernel"}, "switch for the norms: only delta_net_block has them"}});
  return features;
}

}  // namespace fusebench
