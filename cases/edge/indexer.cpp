#include <cmath>

#include "cases/edge/edge.hpp"

namespace fusebench {
namespace {

void any_cells(const Params& params, Random random, Tensors& inputs) {
  if (inputs.contains("cells"))
    fill(inputs["cells"], [&](int64_t index) { return random.below(index, params.integer("n_kv")); });
}

/// Heads from 2^-40 to 2^40 times their usual size, whose weights undo that: one scale for all would lose most of them.
void widely_scaled_heads(const Params&, Random random, Tensors& inputs) {
  HostTensor &q = inputs["q"], &weights = inputs["weights"];
  const auto exponent = [&](int64_t head) { return static_cast<int>(random.below(head, 81)) - 40; };
  fill(q, [&](int64_t index) { return std::ldexp(q.value(index), exponent(index / q.shape.back())); });
  fill(weights, [&](int64_t head) { return std::ldexp(weights.value(head), -exponent(head)); });
}

/// Each head is small but for one value, which lies just under a power of two. A scale that overlooks that value, or
/// leaves it no room to round up, overflows f16.
void spiked_heads(const Params& params, Random, Tensors& inputs) {
  HostTensor& q = inputs["q"];
  const int64_t size = params.integer("head_dim");
  fill(q, [&](int64_t index) {
    return index % size == index / size % size ? std::nextafter(0x1p-40F, 0.0F) : std::ldexp(q.value(index), -50);
  });
  fill(inputs["mask"], [](int64_t) { return 0.0; });
}

/// Heads so small that the power of two which undoes their scale is the least that f32 has.
void least_heads(const Params&, Random, Tensors& inputs) {
  HostTensor& q = inputs["q"];
  fill(q, [&](int64_t index) { return std::ldexp(q.value(index), -116); });
  fill(inputs["mask"], [](int64_t) { return 0.0; });
}

void add_indexer_edge_cases(std::vector<Case>& cases) {
  EdgeCases edge(cases, {"lightning_indexer"}, {{"n_kv", 700}, {"n_tokens", 37}});
  for (const char* type : {"f16", "f32"}) {
    for (const int64_t heads : {3, 64}) {
      const Params size = {{"key_type", type}, {"n_head", heads}, {"n_tokens", heads > 4 ? 3 : 37}};
      edge.add("unordered_cells", size.with({{"pool", 3}, {"n_seqs", 2}, {"layout", "padded"}}), any_cells);
      edge.add("magnitudes", size, widely_scaled_heads);
    }
  }
  edge.add("head_count", {{"n_head", 130}, {"n_tokens", 2}, {"n_kv", 70}});
  // Few enough heads for a small device's shared memory, and no whole number of tiles of them.
  edge.add("magnitudes", {{"n_head", 27}, {"n_tokens", 3}, {"n_seqs", 2}}, widely_scaled_heads);
  // One head and one key past whole tiles of them.
  edge.add("spike", {{"head_dim", 48}, {"n_head", 33}, {"n_kv", 257}, {"n_tokens", 2}, {"n_seqs", 2}}, spiked_heads);
  edge.add("least_scale", {{"head_dim", 16}, {"n_head", 24}, {"n_kv", 256}, {"n_tokens", 2}, {"n_seqs", 2}},
           least_heads);
  edge.add("key_size", {{"head_dim", 48}, {"n_head", 5}});
  // No tail, and as many groups of keys as of tokens, so that a block's index taken apart wrongly leaves a gap.
  for (const int64_t heads : {3, 64}) edge.add("whole_tiles", {{"n_head", heads}, {"n_tokens", 2}, {"n_kv", 256}});
  edge.add("unused_keys", {{"n_scores", 515}});
  // So many tokens that each block takes several turns of keys.
  edge.add("key_turns", {{"n_head", 40}, {"n_tokens", 300}, {"n_kv", 530}});
  edge.add("grid_limit", {{"n_kv", 2}, {"n_head", 1}, {"head_dim", 8}, {"n_tokens", kPastGridLimit}});
}

const Registration<EdgeFamily> kCases = {{"indexer", add_indexer_edge_cases}};

}  // namespace
}  // namespace fusebench
