#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cases/ops/layer_op.hpp"
#include "core/errors.hpp"

namespace fusebench {
namespace {

using Kind = Parameter::Kind;

int64_t scores_of(const Params& params) {
  return params.integer("n_scores", ceil_div(params.integer("n_kv"), std::max<int64_t>(params.integer("pool"), 1)));
}

/// Upstream's op takes no cells, so it gathers their keys first, which widens them to f32.
void add_unfused(const Problem& problem, Chain& chain) {
  if (problem.params().integer("pool") == 0) throw OutsideDomain("without cells, upstream has the one op too");
  Step indexer = without(problem.call("lightning_indexer"), {"cells"});
  const Step call = problem.call("lightning_indexer");
  const View& keys = call["keys"];
  indexer["keys"] = chain.scratch({keys.shape[0], call["cells"].columns(), keys.columns()});
  chain.add({"gather_rows",
             {{"table", keys}, {"index", call["cells"].broadcast(0, keys.shape[0])}},
             {{"dst", indexer["keys"]}}});
  chain.add(indexer);
}

class LightningIndexer final : public LayerOp {
 public:
  std::string name() const override { return "lightning_indexer"; }

  /// With a `pool`, one key in so many is scored, and `cells` says which.
  std::vector<Parameter> parameters() const override {
    return {{"n_kv", Kind::size, 4096},
            {"n_head", Kind::size, 4},
            {"head_dim", Kind::size, 128},
            {"n_tokens", Kind::size, 1},
            {"n_seqs", Kind::size, 1},
            {"pool", Kind::count, 0},
            {"key_type", Kind::choice, "f16", {"f16", "f32"}},
            {"n_scores", Kind::size}};
  }

  Signature signature(const Params& params) const override {
    const int64_t seqs = params.integer("n_seqs"), tokens = params.integer("n_tokens");
    const int64_t heads = params.integer("n_head"), size = params.integer("head_dim");
    const Dims scores = {seqs, tokens, scores_of(params)};
    Signature tensors{.inputs = {{"q", {seqs, tokens, heads, size}, 1},
                                 {"keys",
                                  {seqs, params.integer("n_kv"), size},
                                  -1,
                                  params.text("key_type") == "f16" ? DType::f16 : DType::f32},
                                 {"weights", {seqs, tokens, heads}, 1},
                                 {"mask", scores, 1, DType::f16}},
                      .outputs = {{"score", scores, 1}}};
    if (params.integer("pool") == 0) return tensors;
    tensors.inputs.push_back({"cells", {scores[2]}, -1, DType::i32});
    // A row of the cache holds a token's own key, and then its pool's.
    tensors.model_rows = {{2 * size, {{"keys", size}}, 1}};
    return tensors;
  }

  std::vector<Variant> variants() const override { return {fused(), {"unfused", add_unfused, Role::unfused}}; }

  Work work(const Params& params) const override {
    const int64_t scores = scores_of(params);
    Work work = Op::work(params.with({{"n_kv", std::min(scores, params.integer("n_kv"))}, {"n_scores", scores}}));
    work.multiply_adds = product(signature(params).inputs[0].shape) * scores;
    work.has_f16_factor = params.text("key_type") == "f16";
    return work;
  }

  Baselines baselines(const Params& params, const DeviceInfo& /*device*/) const override {
    if (params.integer("pool") == 0) return {std::nullopt, Role::fused, Role::fused};
    return {Role::unfused, Role::unfused, Role::unfused};
  }

  std::vector<Params> edge_sizes() const override {
    return {{{"n_kv", 300}, {"n_head", 24}, {"n_seqs", 2}}, {{"n_kv", 1200}, {"pool", 4}, {"n_tokens", 3}}};
  }

  /// The mask is causal, and has small values where a model's has zeros, so that a wrong place shows.
  void generate(const Params& params, Random random, Tensors& inputs) const override {
    for (const char* input : {"q", "keys"}) fill_bell(inputs[input], random.fork(input));
    fill_bell(inputs["weights"], random.fork("weights"), 0.1);
    const int64_t scores = scores_of(params), tokens = params.integer("n_tokens"), pool = params.integer("pool");
    const Random levels = random.fork("mask"), members = random.fork("cells");
    fill(inputs["mask"], [&](int64_t index) {
      const int64_t later_tokens = tokens - 1 - index / scores % tokens;
      const bool is_future =
          index % scores >= std::max(scores - later_tokens / std::max<int64_t>(pool, 1), ceil_div(scores, 2));
      return is_future ? -INFINITY : levels.uniform(index, -1, 0);
    });
    if (pool == 0) return;
    const int64_t rows = params.integer("n_kv");
    fill(inputs["cells"], [&](int64_t index) { return (index * pool + members.below(index, pool)) % rows; });
  }

  Params infer(Tensors& inputs, const Params& stated) const override {
    const Dims q = shape_of(inputs, "q", "S,T,Hi,Di"), keys = shape_of(inputs, "keys", "S,cells,Di");
    const int64_t scores = shape_of(inputs, "mask", "S,T,Q")[2];
    const int64_t pool = std::max<int64_t>(stated.integer("pool", keys[1] / scores), 1);
    return {{"n_seqs", q[0]},
            {"n_tokens", q[1]},
            {"n_head", q[2]},
            {"head_dim", q[3]},
            {"n_kv", keys[1]},
            {"n_scores", scores},
            {"pool", inputs.contains("cells") ? pool : 0},
            {"key_type", inputs["keys"].type == DType::f16 ? "f16" : "f32"}};
  }

  void validate(const Params& params, const Tensors& inputs) const override {
    if (!inputs.contains("cells")) return;
    const std::span<const int32_t> cells = inputs.at("cells").as<int32_t>();
    const int64_t rows = params.integer("n_kv");
    const auto stray = std::ranges::find_if(cells, [&](int32_t cell) { return cell < 0 || cell >= rows; });
    if (stray == cells.end()) return;
    throw UsageError(fmt::format("cells[{}] is {}, out of range: 'keys' has {} rows, so use 0 to {}",
                                 stray - cells.begin(), *stray, rows, rows - 1));
  }
};

const Registration<OpPointer> kOp = {{"lightning_indexer", std::make_shared<LightningIndexer>()}};

}  // namespace
}  // namespace fusebench
