#include <cmath>

#include "cases/edge/edge.hpp"
#include "cases/ops/gated_delta_net.hpp"

namespace fusebench {
namespace {

bool is_block(const Tensors& inputs) { return inputs.contains("A"); }

void without_decay(const Params&, Random, Tensors& inputs) { fill_with(inputs[is_block(inputs) ? "A" : "g"], 0); }

/// Every token then overwrites what the one before it wrote, and a chunk's triangular system is at its fullest.
void one_key(const Params& params, Random random, Tensors& inputs) {
  HostTensor& k = inputs["k"];
  const HostTensor first = k;
  fill(k, [&](int64_t index) { return first.value(index % k.shape.back()); });
  without_decay(params, random, inputs);
  fill_uniform(inputs[is_block(inputs) ? "b" : "beta"], random, is_block(inputs) ? 2 : 0.9, is_block(inputs) ? 9 : 1.9);
}

/// Among small decays, which differences of prefix sums then lose, and quotients of products turn into NaN.
Case::Tweak now_and_then(double exponent) {
  return [exponent](const Params& params, Random, Tensors& inputs) {
    HostTensor& gate = inputs[is_block(inputs) ? "alpha" : "g"];
    const int64_t per_token = gate.elements() / params.integer("n_seqs") / params.integer("n_tokens");
    const double steep = is_block(inputs) ? std::min(-exponent, 1e30) : exponent;
    fill(gate, [&](int64_t index) { return index / per_token % 23 == 2 ? steep : gate.value(index); });
  };
}

/// There x/max(‖x‖, eps) and x/√(‖x‖² + eps) differ by a third.
void short_keys(const Params&, Random, Tensors& inputs) {
  for (const char* name : {"q", "k"}) set_row_lengths(inputs[name], 1e-3);
}

void one_slot(const Params&, Random, Tensors& inputs) { fill_with(inputs["ids"], 1); }

void add_delta_net_edge_cases(std::vector<Case>& cases) {
  const Params small = {{"head_dim", 32}, {"n_tokens", 70}};
  EdgeCases edge(cases, {"gated_delta_net", "delta_net_block"}, small);
  for (const int64_t tokens : {1, 35}) {
    edge.add("head_order", {{"n_head", 6}, {"n_tokens", tokens}, {"head_order", "grouped"}});
    for (const int64_t size : {6, 8, 13, 16, 64, 96, 128, 256})
      edge.add("head_size",
               {{"head_dim", size}, {"n_head", 2}, {"n_key_head", 1}, {"n_seqs", 2}, {"n_tokens", tokens}});
  }
  edge.add("head_size", {{"head_dim", 128}, {"n_tokens", 3}, {"snapshots", 2}});
  edge.add("snapshots", {{"snapshots", 4}, {"n_seqs", 2}, {"layout", "padded"}});
  edge.add("repeated_key", {}, one_key);
  for (const double exponent : {-1e5, -HUGE_VAL})
    edge.add(std::isinf(exponent) ? "zero_decay" : "steep_decay", {}, now_and_then(exponent));
  edge.add("long_memory", {{"n_tokens", 4100}, {"n_head", 1}, {"n_key_head", 1}}, without_decay);
  edge.add("grid_limit", {{"head_dim", 1}, {"n_tokens", 9}, {"n_head", kPastGridLimit}, {"n_key_head", 1}});

  EdgeCases plain(cases, {"gated_delta_net"}, small.with({{"per_channel", 1}}));
  for (const int64_t tokens : {3, 35}) {
    plain.add("per_channel", {{"head_dim", 128}, {"n_seqs", 2}, {"n_tokens", tokens}});
    plain.add("per_channel", {{"head_dim", 12}, {"n_seqs", 2}, {"n_tokens", tokens}, {"layout", "random"}});
  }
  plain.add("zero_decay", {}, now_and_then(-HUGE_VAL));

  EdgeCases block(cases, {"delta_net_block"}, small);
  for (const int64_t tokens : {1, 35}) {
    block.add("norm_formula", {{"n_tokens", tokens}}, short_keys);
    block.add("repeated_ids", {{"n_tokens", tokens}, {"n_seqs", 3}, {"slots", 2}}, one_slot);
  }
}

const Registration<EdgeFamily> kCases = {{"delta_net", add_delta_net_edge_cases}};

}  // namespace
}  // namespace fusebench
