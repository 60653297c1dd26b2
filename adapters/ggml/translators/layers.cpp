// The recurrences, the router and the indexer, as the nodes that llama.cpp builds for them.

#include <array>
#include <cmath>
#include <tuple>

#include "adapters/ggml/node_chain.hpp"
#include "core/errors.hpp"
#include "core/kernels/delta_net.hpp"
#include "core/kernels/moe_route.hpp"
#include "core/registry.hpp"

namespace fusebench::ggml {
namespace {

/// A recurrence's node holds its output, and then its snapshots.
void run_recurrence(const Step& step, ggml_tensor* node, NodeChain& chain) {
  const View &out = step.outputs[0].view, &snapshots = step["state_out"];
  chain.redirect(out, chain.run_aside(node));
  // A tensor has four axes, so snapshots and sequences share one.
  if (snapshots.is_dense()) {
    const Dims& shape = snapshots.shape;
    chain.redirect(snapshots.reshaped({shape[0] * shape[1], shape[2], shape[3], shape[4]}), node, out.bytes());
  } else if (snapshots.shape[0] == 1) {
    chain.redirect(snapshots.select(0, 0), node, out.bytes());
  } else {
    throw Refusal("ggml writes its snapshots contiguously");
  }
}

/// Older builds take no number of snapshots, and keep one.
ggml_tensor* new_recurrence(const std::string& name, const auto& inputs, int64_t snapshots, NodeChain& chain) {
  const auto construct = [&](auto... tensors) {
    if (Context::can_make(name, tensors..., snapshots)) return chain.make(name, tensors..., snapshots);
    if (snapshots > 1) throw Refusal("this ggml's ggml_" + name + " takes no number of snapshots");
    return chain.make(name, tensors...);
  };
  return std::apply(construct, inputs);
}

void ssm_scan(const Step& step, NodeChain& chain) {
  if (!step.has("ids")) throw Refusal("ggml's scan needs ids");
  const auto packed = [&](std::string_view name, int axes = kAxes) { return chain.read_packed(step[name], axes); };
  const std::array inputs = {packed("state"), packed("x", 2), packed("dt"), packed("A"),
                             packed("B", 2),  packed("C", 2), packed("ids")};
  run_recurrence(step, new_recurrence("ssm_scan", inputs, step["state_out"].shape[0], chain), chain);
}

void gated_delta_net(const Step& step, NodeChain& chain) {
  const DeltaNetSizes sizes(step);
  if (step.has("ids")) throw Refusal("ggml's delta net takes no ids; gather the states with get_rows");
  if (sizes.head_run > 1 && sizes.n_key_head > 1) throw Refusal("ggml's delta net has only head_order=tiled");
  // Its GPU kernels read q and k by one set of strides.
  const int key_axes = step["q"].stride == step["k"].stride ? 1 : kAxes;
  std::array inputs = {chain.read_packed(step["q"], key_axes),
                       chain.read_packed(step["k"], key_axes),
                       chain.read_packed(step["v"], 1),
                       chain.read_packed(step["g"]),
                       chain.read_packed(step["beta"].broadcast(3, 1)),
                       chain.read_packed(step["state"].slice(0, 0, sizes.n_seqs))};
  // Before the number of snapshots was an argument, it was the state's middle axis.
  if (auto& [q, k, v, g, beta, state] = inputs; !Context::can_make("gated_delta_net", q, k, v, g, beta, state, 1))
    state = chain.make("reshape_3d", state, step["state"].elements() / step["state"].shape[0], 1, sizes.n_seqs);
  run_recurrence(step, new_recurrence("gated_delta_net", inputs, sizes.snapshots, chain), chain);
}

void lightning_indexer(const Step& step, NodeChain& chain) {
  if (step.has("cells")) throw Refusal("ggml's indexer takes no cells; `unfused` gathers their keys first");
  const View keys = step["keys"].slice(1, 0, step["score"].columns());
  ggml_tensor* node = chain.make(
      "lightning_indexer", chain.read_packed(step["q"], 1), chain.read_packed(keys.broadcast(2, 1), 1),
      chain.read_packed(step["weights"].broadcast(1, 1), 1), chain.read_packed(step["mask"].broadcast(1, 1), 1));
  chain.write(step["score"].broadcast(1, 1), node);
}

void hc_comb(const Step& step, NodeChain& chain) {
  chain.write(step["comb"], chain.make("dsv4_hc_comb", chain.read_packed(step["mixes"], 1),
                                       chain.read_packed(step["scale"]), chain.read_packed(step["base"]),
                                       step.scalars.real("eps"), static_cast<int32_t>(step.scalars.integer("n_iter"))));
}

ggml_tensor* gated(const Step& step, NodeChain& chain) {
  ggml_tensor* logits = chain.read_packed(step["logits"]);
  switch (gating_of(step.scalars)) {
    case Gating::softmax: return chain.make("soft_max", logits);
    case Gating::sigmoid: return chain.make("sigmoid", logits);
    default: return chain.make("sqrt", chain.run_aside(chain.make("softplus", logits)));
  }
}

/// The backends' fusions match these nodes one for one, views included.
void moe_route(const Step& step, NodeChain& chain) {
  const int64_t tokens = step["logits"].shape[0], experts = step["logits"].columns(), k = step["ids"].columns();
  const auto run = [&](ggml_tensor* node) { return chain.run_aside(node); };
  ggml_tensor* shares = run(gated(step, chain));
  ggml_tensor* table = run(chain.make("reshape_3d", shares, 1, experts, tokens));
  ggml_tensor* scores = step.has("bias") ? run(chain.make("add", shares, chain.read_packed(step["bias"]))) : shares;
  ggml_tensor* order = run(chain.make("argsort", scores, api().descending));
  ggml_tensor* ids = run(chain.make("view_2d", order, k, tokens, fields(order).nb[1], 0));
  ggml_tensor* weights = run(chain.make("get_rows", table, ids));
  if (step.scalars.integer("normalize")) {
    weights = run(chain.make("reshape_2d", weights, k, tokens));
    ggml_tensor* divisor = run(chain.make("clamp", run(chain.make("sum_rows", weights)), kLeastWeightSum, INFINITY));
    weights = run(chain.make("reshape_3d", run(chain.make("div", weights, divisor)), 1, k, tokens));
  }
  if (const float scale = step.scalars.real("scale"); scale != 1) weights = run(chain.make("scale", weights, scale));
  // ggml's CUDA looks at the node after the router, even past the graph's end. A model always has one.
  run(chain.make("view_1d", weights, 1, 0));
  chain.redirect(step["ids"], ids);
  chain.redirect(step["weights"], weights);
  chain.keep_result(step["ids"]);
}

const Registration<Translator> kTranslators = {{"ssm_scan", ssm_scan},
                                               {"gated_delta_net", gated_delta_net},
                                               {"lightning_indexer", lightning_indexer},
                                               {"hc_comb", hc_comb},
                                               {"moe_route", moe_route}};

}  // namespace
}  // namespace fusebench::ggml
