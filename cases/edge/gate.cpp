#include <array>
#include <cmath>

#include "cases/edge/edge.hpp"

namespace fusebench {
namespace {

/// With x = 1 and no residual, the output is the gate's weight itself.
void expose_weights(Tensors& inputs) {
  fill_with(inputs["x"], 1);
  fill_with(inputs["residual"], 0);
}

void gate_of_four(const Params&, Random, Tensors& inputs) {
  expose_weights(inputs);
  fill_with(inputs["gate"], 4);
}

void saturated_gates(const Params& params, Random, Tensors& inputs) {
  constexpr std::array kScaled = {20.0, -20.0, 89.0, -89.0, 1e4, -1e4, 87.5, -87.5, 104.0, -104.0, 1e30, -1e30};
  const double scale = params.real("scale_in") == 0 ? 1 : params.real("scale_in");
  expose_weights(inputs);
  fill(inputs["gate"], [&](int64_t index) { return kScaled[index % kScaled.size()] / scale; });
}

/// Stream s holds 10^s, and goes to stream s + 1.
void cyclic_comb(const Params& params, Random, Tensors& inputs) {
  constexpr std::array kPowers = {1, 10, 100, 1000, 10000};
  const int64_t streams = params.integer("hc");
  const int64_t width = params.integer("n_embd");
  fill_with(inputs["x"], 0);
  fill(inputs["residual"], [&](int64_t index) { return kPowers[index / width % streams % kPowers.size()]; });
  if (!inputs.contains("comb")) return;
  fill(inputs["comb"], [&](int64_t index) { return (index / streams + 1) % streams == index % streams; });
}

/// Tokens from all zeros, where eps alone keeps the norm finite, to values whose squares overflow f16 many times over.
void widely_scaled_tokens(const Params& params, Random, Tensors& inputs) {
  constexpr std::array kScales = {0.0, 1e-30, 1e-4, 1.0, 1e4, 1e15};
  for (const char* name : {"x", "residual"}) {
    HostTensor& tensor = inputs[name];
    const int64_t per_token = tensor.elements() / params.integer("n_tokens");
    fill(tensor, [&](int64_t index) { return tensor.value(index) * kScales[index / per_token % kScales.size()]; });
  }
}

void infinite_residual(const Params&, Random, Tensors& inputs) {
  HostTensor& residual = inputs["residual"];
  fill(residual, [&](int64_t index) {
    return index % 7 > 1 ? residual.value(index) : index % 7 ? INFINITY : -INFINITY;
  });
}

void add_gate_edge_cases(std::vector<Case>& cases) {
  EdgeCases edge(cases, {"hc_post_gate", "hc_post_gate_norm"}, {{"n_embd", 64}, {"n_tokens", 3}});

  edge.add("wrong_parameter", {}, gate_of_four);
  edge.add("wrong_parameter", {{"scale_in", -1.5}, {"scale_out", 0.3}});
  for (const int64_t width : {5, 64}) {
    edge.add("sigmoid_overflow", {{"n_embd", width}}, saturated_gates);
    edge.add("comb_transposed", {{"n_embd", width}, {"comb", 1}}, cyclic_comb);
  }
  edge.add("magnitudes", {{"n_tokens", 6}}, widely_scaled_tokens);

  for (const int64_t comb : {0, 1}) {
    edge.add("misaligned", {{"n_embd", 5}, {"comb", comb}, {"layout", "misaligned"}});
    for (const char* layout : {"misaligned", "padded", "random"})
      edge.add("strided", {{"comb", comb}, {"layout", layout}});
    for (const int64_t streams : {1, 3, 8, 17}) edge.add("stream_count", {{"hc", streams}, {"comb", comb}});
  }
  for (const int64_t width : {1, 1028, 4099, 20480}) edge.add("row_width", {{"n_embd", width}});

  for (const char* input : {"residual", "gate"}) edge.add("overlap", {{"overlap", input}});
  edge.add("binding_range", {{"n_embd", 4096}, {"n_tokens", 2049}});
  // Enough tokens that one block of the norm takes all four streams.
  edge.add("comb_transposed", {{"n_tokens", 150}, {"n_embd", 300}, {"comb", 1}}, cyclic_comb);
  edge.add("wide_offsets", {{"n_tokens", 9}, {"comb", 1}, {"layout", "far"}});

  edge.add("grid_limit", {{"n_embd", 4}, {"n_tokens", kPastGridLimit}});
  edge.add("grid_limit", {{"n_embd", 4}, {"n_tokens", 1}, {"hc", kPastGridLimit}});
  edge.add("grid_limit", {{"n_embd", 4 * kPastGridLimit}, {"n_tokens", 1}, {"hc", 1}});

  // The norm shares a long row among blocks for a token or two, gives a block to each row of 5, and runs short of
  // multiprocessors at 40. No count of threads divides these widths.
  EdgeCases norm(cases, {"hc_post_gate_norm"}, {{"layout", "padded"}});
  for (const int64_t comb : {0, 1}) {
    for (const int64_t tokens : {1, 2, 5, 40})
      norm.add("row_width", {{"n_embd", 2052}, {"n_tokens", tokens}, {"comb", comb}});
    norm.add("row_width", {{"n_embd", 8188}, {"n_tokens", 1}, {"comb", comb}});
  }
  // So few rows that even a software driver's four multiprocessors share them.
  norm.add("row_width", {{"n_embd", 2048}, {"n_tokens", 2}, {"hc", 1}});
  norm.add("row_width", {{"n_embd", 2052}, {"n_tokens", 1}, {"hc", 1}, {"eps", 0.37}});
  norm.add("row_width", {{"n_embd", 3076}, {"n_tokens", 1}, {"hc", 1}});
  norm.add("misaligned", {{"n_embd", 301}, {"n_tokens", 1}, {"hc", 2}, {"comb", 1}, {"layout", "misaligned"}});

  EdgeCases(cases, {"hc_post_gate"}, {{"n_embd", 64}, {"n_tokens", 3}}).add("infinity", {}, infinite_residual);
}

const Registration<EdgeFamily> kCases = {{"gate", add_gate_edge_cases}};

}  // namespace
}  // namespace fusebench
