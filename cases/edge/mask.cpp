#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "cases/edge/edge.hpp"
#include "cases/ops/top_k_mask.hpp"

namespace fusebench {
namespace {

const Params kBlockMask = {{"block", 4}, {"k", 16}, {"n_extra", 3}, {"score", 1}};

/// Every other index becomes one just outside [0, limit), one far outside, or a repeat of the row's first.
void spoil_indices(HostTensor& indices, int64_t limit) {
  const std::array<int64_t, 4> outside = {-1, limit, std::numeric_limits<int32_t>::min(), kMaxSize};
  const std::span<int32_t> values = indices.as<int32_t>();
  for (size_t index = 1; index < values.size(); index += 2) {
    const size_t kind = index / 2 % (outside.size() + 1);
    values[index] = kind < outside.size() ? outside[kind] : values[index - index % indices.shape.back()];
  }
}

void bad_indices(const Params& params, Random, Tensors& inputs) {
  if (inputs.contains("picks")) spoil_indices(inputs["picks"], choices_of(params));
  for (const char* name : {"blocks", "extra"}) {
    if (inputs.contains(name)) spoil_indices(inputs[name], params.integer("n_kv"));
  }
}

void repeated_picks(const Params&, Random, Tensors& inputs) {
  if (!inputs.contains("picks")) return;
  const std::span<int32_t> picks = inputs["picks"].as<int32_t>();
  for (size_t index = 1; index < picks.size(); index += 2) picks[index] = picks[index - 1];
}

void all_dead(const Params&, Random, Tensors& inputs) {
  if (inputs.contains("score")) return fill(inputs["score"], [](int64_t index) { return index % 2 ? NAN : -INFINITY; });
  fill_with(inputs["picks"], -1);
}

/// Every score but −∞ and NaN is live, however large or small.
void special_scores(const Params&, Random random, Tensors& inputs) {
  using Limits = std::numeric_limits<float>;
  constexpr std::array<double, 5> kSizes = {INFINITY, NAN, Limits::max(), Limits::denorm_min(), 0};
  fill(inputs["score"],
       [&](int64_t index) { return std::copysign(kSizes[random.below(index, kSizes.size())], index % 2 ? -1 : 1); });
}

/// NaN payloads, infinities, subnormals and −0 must come through untouched.
void arbitrary_bits(const Params&, Random random, Tensors& inputs) {
  HostTensor& mask = inputs["mask"];
  const int64_t size = size_of(mask.type);
  const uint64_t exponent = size == 2 ? 0x7c00 : 0x7f800000;
  const uint64_t sign = uint64_t{1} << (8 * size - 1);
  for (int64_t index = 0; index < mask.elements(); ++index) {
    const uint64_t word = random.bits(index);
    const std::array<uint64_t, 5> kinds = {word, word | exponent, word & ~exponent, sign, exponent};
    std::memcpy(mask.element(index), &kinds[random.fork(1).below(index, kinds.size())], size);
  }
}

void scattered_cells(const Params&, Random random, Tensors& inputs) {
  if (inputs.contains("blocks")) random.shuffle(inputs["blocks"].as<int32_t>());
}

/// A third of the blocks stay runs of cells, a third have one cell off by one, and a third only one cell in the row.
void broken_runs(const Params& params, Random random, Tensors& inputs) {
  HostTensor& blocks = inputs["blocks"];
  const int64_t width = params.integer("block");
  fill(blocks, [&](int64_t index) {
    const bool is_chosen = random.below(index / width, width) == index % width;
    const int64_t kind = index / width % 3;
    return kind == 2 && !is_chosen ? kMaxSize : blocks.value(index) + (kind == 1 && is_chosen);
  });
}

void add_mask_edge_cases(std::vector<Case>& cases) {
  EdgeCases edge(cases, {"top_k_mask", "top_k_select_mask"}, {{"n_kv", 1000}, {"n_tokens", 3}, {"k", 40}});
  const Params qsa = kBlockMask.with({{"mask", "zero"}});

  for (const Params& kind : {Params{}, kBlockMask}) {
    edge.add("bad_indices", kind, bad_indices);
    edge.add("empty_row", kind, all_dead);
    edge.add("wide_offsets", kind.with({{"n_tokens", 9}, {"layout", "far"}}));
    for (const char* layout : {"misaligned", "padded", "random"}) {
      edge.add("strided", kind.with({{"layout", layout}, {"n_head", 2}, {"n_seqs", 2}}));
    }
  }
  for (const Params& kind : {Params{}, qsa}) {
    edge.add("repeated_picks", kind, repeated_picks);
    for (const int64_t cells : {1, 7, 1001, 70001}) edge.add("row_length", kind.with({{"n_kv", cells}}));
  }
  for (const char* type : {"f16", "f32"}) {
    edge.add("mask_bits", {{"mask_type", type}, {"k", 700}}, arbitrary_bits);
    edge.add("scattered_blocks", qsa.with({{"mask_type", type}}), scattered_cells);
    edge.add("mask_broadcast", {{"mask_type", type},
                                {"n_seqs", 3},
                                {"n_head", 4},
                                {"n_tokens", 5},
                                {"mask_seqs", 2},
                                {"mask_heads", 2},
                                {"mask_rows", 3}});
  }
  for (const int64_t block : {1, 3, 128})
    edge.add("block_size", {{"block", block}, {"k", 5}, {"n_head", 4}}, scattered_cells);
  edge.add("one_option", {{"score", 1}, {"n_blocks", 1500}});
  edge.add("one_option", {{"n_extra", 700}});
  // A short row gets few threads, so each has many extra cells.
  edge.add("one_option", {{"n_kv", 200}, {"k", 2}, {"n_extra", 150}});
  // Rows start at every alignment, and at the worst one end with the 512th pack of 16 bytes.
  edge.add("broken_runs", kBlockMask.with({{"n_kv", 4089}, {"n_tokens", 17}, {"k", 200}}), broken_runs);
  // Several aligned packs a thread, most of which keep something.
  edge.add("row_length", {{"n_kv", 48000}, {"k", 16000}});
  // The shape seeds a random layout: the mask and the output both skip every other cell, or are both transposed.
  edge.add("strided", {{"n_kv", 1006}, {"layout", "random"}});
  edge.add("strided", {{"n_kv", 1666}, {"n_tokens", 9}, {"layout", "random"}});
  edge.add("special_scores", kBlockMask.with({{"k", 100}}), special_scores);

  for (const char* axis : {"n_tokens", "n_head", "n_seqs"}) {
    edge.add("grid_limit", Params{{"n_kv", 8}, {"k", 2}, {"n_tokens", 1}}.with({{axis, kPastGridLimit}}));
  }
  edge.add("grid_limit", qsa.with({{"n_kv", 16 * kPastGridLimit}, {"n_tokens", 1}}));
  for (const int64_t k : {1, 1023, 1024, 2051, 4096, 5000}) edge.add("large_k", {{"n_kv", 4096}, {"k", k}});
}

const Registration<EdgeFamily> kCases = {{"mask", add_mask_edge_cases}};

}  // namespace
}  // namespace fusebench
