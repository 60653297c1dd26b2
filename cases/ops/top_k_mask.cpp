#include "cases/ops/top_k_mask.hpp"

#include <cmath>

#include "cases/ops/mask_chains.hpp"
#include "core/errors.hpp"

namespace fusebench {
namespace {

using Kind = Parameter::Kind;

/// What memory delivers for so many runs of bytes at random places in a tensor, some of which share a sector.
int64_t bytes_in_sectors(int64_t runs, int64_t run_bytes, int64_t tensor_bytes) {
  constexpr int64_t kSectorBytes = 32;
  const auto asked = static_cast<double>(runs * round_up(run_bytes, kSectorBytes));
  const auto whole = static_cast<double>(tensor_bytes);
  return std::llround(-whole * std::expm1(-asked / whole));
}

void generate_mask(const std::string& pattern, Random random, HostTensor& mask) {
  const int64_t rows = mask.shape[2];
  const int64_t cells = mask.shape[3];
  if (pattern == "zero") return fill_with(mask, 0);
  if (pattern == "causal") {
    return fill(mask,
                [&](int64_t index) { return index % cells <= cells - rows + index / cells % rows ? 0 : -INFINITY; });
  }
  // Unlike a model's, these values show which cell of which row a kernel read.
  fill(mask, [&](int64_t index) { return random.below(index, 16) == 0 ? -INFINITY : random.uniform(index, -8, -1); });
}

/// One pick from each of k equal stretches, shuffled: evenly spread, and distinct while k <= Q.
void generate_picks(int64_t choices, Random random, HostTensor& picks) {
  const int64_t k = picks.shape.back();
  parallel_for(picks.elements() / k, k, [&](int64_t row) {
    const std::span<int32_t> values = picks.as<int32_t>().subspan(row * k, k);
    for (int64_t j = 0; j < k; ++j) {
      const int64_t first = j * choices / k;
      values[j] = first + random.below(row * k + j, std::max<int64_t>((j + 1) * choices / k - first, 1));
    }
    random.fork(row).shuffle(values);
  });
}

const Registration<OpPointer> kOp = {{"top_k_mask", std::make_shared<TopKMask>()}};

}  // namespace

int64_t choices_of(const Params& params) {
  return params.integer("n_blocks", ceil_div(params.integer("n_kv"), std::max<int64_t>(params.integer("block"), 1)));
}

std::vector<Parameter> TopKMask::parameters() const {
  return {{"n_kv", Kind::size, 4096},
          {"n_tokens", Kind::size, 1},
          {"n_head", Kind::size, 1},
          {"n_seqs", Kind::size, 1},
          {"k", Kind::size, 512},
          {"block", Kind::count, 0},
          {"n_extra", Kind::count, 0},
          {"score", Kind::flag, 0},
          {"mask_type", Kind::choice, "f16", {"f16", "f32"}},
          {"mask", Kind::choice, {}, {"random", "zero", "causal"}},
          {"mask_rows", Kind::size},
          {"mask_heads", Kind::size},
          {"mask_seqs", Kind::size},
          {"n_blocks", Kind::size}};
}

void TopKMask::complete(Params& params) const {
  if (!params.integer("block") && !params.integer("score") && choices_of(params) != params.integer("n_kv")) {
    throw UsageError("without blocks or a score, picks choose among the n_kv cells; leave n_blocks out");
  }
}

Signature TopKMask::signature(const Params& params) const {
  const DType type = params.text("mask_type") == "f16" ? DType::f16 : DType::f32;
  const int64_t tokens = params.integer("n_tokens");
  const int64_t cells = params.integer("n_kv");
  const auto rows_of = [&](int64_t width) {
    return Dims{params.integer("n_seqs"), params.integer("n_head"), tokens, width};
  };
  const Dims mask = {params.integer("mask_seqs", 1), params.integer("mask_heads", 1),
                     params.integer("mask_rows", params.text("mask") == "zero" ? 1 : tokens), cells};

  Signature tensors{.inputs = {{"mask", mask, 2, type}, {"picks", rows_of(params.integer("k")), 2, DType::i32}},
                    .outputs = {{"out", rows_of(cells), 2, type}}};
  if (params.integer("score")) tensors.inputs.push_back({"score", rows_of(choices_of(params)), 2});
  if (const int64_t block = params.integer("block")) {
    tensors.inputs.push_back({"blocks", {choices_of(params), block}, -1, DType::i32});
  }
  if (const int64_t extra = params.integer("n_extra"))
    tensors.inputs.push_back({"extra", rows_of(extra), 2, DType::i32});
  return tensors;
}

std::vector<Variant> TopKMask::variants() const {
  const auto unfused = [](const Problem& problem, Chain& chain) {
    add_mask_chain(problem.call("top_k_mask"), problem, chain);
  };
  return {single_launch("fused", Role::fused, "top_k_mask"),
          {"unfused", unfused, Role::unfused},
          single_launch("simple", Role::upstream, "top_k_mask_simple")};
}

Work TopKMask::work(const Params& params) const {
  const Signature tensors = signature(params);
  const Dims& out = tensors.outputs[0].shape;
  const int64_t rows = product(out) / out.back();
  const int64_t picks = rows * std::min(params.integer("k"), choices_of(params));
  const int64_t block = params.integer("block");
  const int64_t kept = picks * std::max<int64_t>(block, 1) + rows * params.integer("n_extra");

  Work work{0, product(out) * size_of(tensors.outputs[0].type)};
  for (const TensorSpec& input : tensors.inputs) {
    const int64_t size = size_of(input.type);
    const int64_t whole = product(input.shape) * size;
    int64_t read = whole;
    int64_t run = size * std::max<int64_t>(block, 1);
    if (input.name == "mask") read = std::min(whole, kept * size);
    if (input.name == "blocks") read = std::min(whole, picks * block * size);
    if (input.name == "score" && tensors.inputs[1].name == "picks") read = picks * (run = size);
    work.read += read;
    work.wasted += std::max<int64_t>(bytes_in_sectors(read / run, run, whole) - read, 0);
  }
  return work;
}

std::vector<Params> TopKMask::edge_sizes() const {
  const Params cells = {{"n_kv", 1000}, {"n_tokens", 3}, {"k", 40}};
  return {cells, cells.with({{"block", 4}, {"k", 16}, {"n_extra", 3}, {"score", 1}})};
}

void TopKMask::generate(const Params& params, Random random, Tensors& inputs) const {
  const int64_t cells = params.integer("n_kv");
  generate_mask(params.text("mask", "random"), random.fork("mask"), inputs["mask"]);
  if (inputs.contains("picks")) generate_picks(choices_of(params), random.fork("picks"), inputs["picks"]);
  if (inputs.contains("score")) {
    // An indexer's scores are sums of rectified products, and −∞ for blocks that the token may not see.
    const Random scores = random.fork("score");
    fill(inputs["score"],
         [&](int64_t index) { return scores.below(index, 64) == 0 ? -INFINITY : std::abs(scores.bell(index)); });
  }
  if (inputs.contains("blocks")) fill(inputs["blocks"], [&](int64_t index) { return std::min(index, cells); });
  if (inputs.contains("extra")) {
    // The newest cells, which no full block holds yet; n_kv stands for none.
    const Random tails = random.fork("extra");
    const int64_t extra = params.integer("n_extra");
    fill(inputs["extra"], [&](int64_t index) {
      return index % extra < tails.below(index / extra, extra + 1) ? cells
                                                                   : std::max<int64_t>(cells - 1 - index % extra, 0);
    });
  }
}

Params TopKMask::infer_sizes(const Tensors& inputs, const std::string& rows_from) {
  const Dims mask = shape_of(inputs, "mask", "m3,m2,m1,L");
  const Dims rows = shape_of(inputs, rows_from, rows_from == "picks" ? "S,H,T,k" : "S,H,T,Q");
  Params params = {{"n_seqs", rows[0]},
                   {"n_head", rows[1]},
                   {"n_tokens", rows[2]},
                   {"mask_seqs", mask[0]},
                   {"mask_heads", mask[1]},
                   {"mask_rows", mask[2]},
                   {"n_kv", mask[3]},
                   {"mask_type", inputs.at("mask").type == DType::f16 ? "f16" : "f32"},
                   {"score", int64_t{inputs.contains("score")}},
                   {"n_extra", inputs.contains("extra") ? shape_of(inputs, "extra", "S,H,T,e")[3] : 0},
                   {"block", 0}};
  if (inputs.contains("score")) params.set("n_blocks", shape_of(inputs, "score", "S,H,T,Q")[3]);
  if (!inputs.contains("blocks")) return params;
  const Dims blocks = shape_of(inputs, "blocks", "Q,b");
  return params.with({{"n_blocks", blocks[0]}, {"block", blocks[1]}});
}

Params TopKMask::infer(Tensors& inputs, const Params& /*stated*/) const {
  return infer_sizes(inputs, "picks").with({{"k", shape_of(inputs, "picks", "S,H,T,k")[3]}});
}

}  // namespace fusebench
