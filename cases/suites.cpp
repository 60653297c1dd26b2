#include "cases/suites.hpp"

#include <algorithm>

#include "cases/edge/edge.hpp"
#include "cases/near_misses.hpp"
#include "core/errors.hpp"

namespace fusebench {
namespace {

using Sizes = std::vector<Params>;

constexpr int64_t kPrefillTokens = 512;
constexpr int64_t kBatchedSeqs = 32;
constexpr int64_t kContext = 32768;

bool has_parameter(const OpUse& use, const std::string& name) {
  return std::ranges::count(find_op(use.ops.front()).parameters(), name, &Parameter::name) > 0;
}

Params tokens(int64_t count) { return {{"n_tokens", count}}; }

/// An op that knows no sequences sees a batch as so many tokens.
Params batch(const OpUse& use, int64_t seqs) { return {{has_parameter(use, "n_seqs") ? "n_seqs" : "n_tokens", seqs}}; }

Sizes at_contexts(const OpUse& use, const Sizes& sizes, std::initializer_list<int64_t> contexts) {
  if (!has_parameter(use, "n_kv")) return sizes;
  Sizes result;
  for (const int64_t context : contexts) {
    for (const Params& size : sizes) result.push_back(size.with({{"n_kv", context}}));
  }
  return result;
}

Sizes model_sizes(const Model& model, const OpUse& use) {
  if (!model.featured) return at_contexts(use, {tokens(1), tokens(kPrefillTokens)}, {kContext});
  return at_contexts(use, {tokens(1), batch(use, kBatchedSeqs), tokens(kPrefillTokens)}, {4096, kContext, 131072});
}

Sizes sweep_sizes(const OpUse& use) {
  Sizes sizes;
  for (const int64_t count : {1, 2, 7, 16, 33, 128, 513}) sizes.push_back(tokens(count));
  for (const int64_t seqs : {3, 8, 64}) sizes.push_back(batch(use, seqs));
  sizes = at_contexts(use, sizes, {4096, 50001, 262144});
  for (Params& size : at_contexts(use, {tokens(2048), tokens(8192)}, {8192})) sizes.push_back(std::move(size));
  return sizes;
}

/// The cases of one suite, for some of the ops.
class Collector {
 public:
  explicit Collector(const std::vector<std::string>& ops) : ops_(ops) {}

  std::vector<Case> cases;

  /// Models' own widths, with fewer heads and a short context: between them, every variant and every tuned path.
  void add_smoke() {
    for (const Model& model : known_models()) {
      for (const OpUse& use : model.uses) {
        for (const std::string& op : use.ops) add(model, use, op, use.smoke);
      }
    }
    add_own("smoke");
  }

  void add_models(const std::vector<Model>& models) {
    for (const Model& model : models) {
      for (const OpUse& use : model.uses) {
        for (const std::string& op : use.ops) {
          // Outside the featured models a deeper fusion is covered at decode, where it saves the most.
          const bool in_depth = model.featured || op == use.ops.front();
          add(model, use, op, use.sizes ? *use.sizes : in_depth ? model_sizes(model, use) : Sizes{decode_size(use)});
        }
      }
    }
    add_own("models");
  }

  void add_sweeps(const std::vector<Model>& models) {
    for (const Model& model : models) {
      for (const OpUse& use : model.uses) {
        if (use.sizes && use.sizes->empty()) continue;
        for (const std::string& op : use.ops) sweep(model, use, op);
      }
    }
  }

  /// For the ops that no model has covered, from their default sizes.
  void add_default_sweeps() {
    for (const Op* op : all_ops()) {
      if (!wants(*op) || (is_covered(*op) && !is_user_op(*op))) continue;
      const OpUse use{{op->name()}, {}};
      cases.emplace_back(*op, "default", Params());
      sweep({"default", {}}, use, op->name());
    }
  }

  void add_edge() {
    for (const auto& [name, add_family] : registry<EdgeFamily>()) add_family(cases);
    std::erase_if(cases, [&](const Case& one) { return !wants(one.op()); });
    for (const Op* op : all_ops()) {
      if (wants(*op)) std::ranges::move(derived_edge_cases(*op), std::back_inserter(cases));
    }
  }

  void add_near_misses() {
    for (const Op* op : all_ops()) {
      if (wants(*op)) std::ranges::move(near_miss_cases(*op), std::back_inserter(cases));
    }
  }

 private:
  bool wants(const Op& op) const { return ops_.empty() || std::ranges::count(ops_, op.name()) > 0; }

  bool is_covered(const Op& op) const {
    return std::ranges::any_of(cases, [&](const Case& one) { return &one.op() == &op; });
  }

  void add(const Model& model, const OpUse& use, const std::string& name, const Sizes& sizes) {
    const Op& op = find_op(name);
    if (!wants(op) || !takes(op, use.params)) return;
    for (const Params& size : sizes) {
      if (takes(op, size)) cases.emplace_back(op, model.name, use.params.with(size));
    }
  }

  /// Leaves out the sizes that the op cannot take, such as more tokens than its cache has cells.
  void sweep(const Model& model, const OpUse& use, const std::string& name) {
    for (const Params& size : sweep_sizes(use)) {
      try {
        add(model, use, name, {size});
      } catch (const UsageError&) {
        continue;
      }
    }
  }

  /// A user's op may have a bundled one's name and other parameters.
  static bool takes(const Op& op, const Params& params) {
    const std::vector<Parameter> known = op.all_parameters();
    return std::ranges::all_of(
        params, [&](const auto& entry) { return std::ranges::count(known, entry.first, &Parameter::name) > 0; });
  }

  /// A bundled op that a model has covered already needs no default case, and nor does `models` unless it is named.
  void add_own(const std::string& suite) {
    for (const Op* op : all_ops()) {
      if (!wants(*op) || (!is_user_op(*op) && (is_covered(*op) || (suite != "smoke" && ops_.empty())))) continue;
      for (const auto& [name, params] : op->own_cases(suite)) cases.emplace_back(*op, name, params);
    }
  }

  const std::vector<std::string>& ops_;
};

}  // namespace

const std::vector<std::string>& suite_names() {
  static const std::vector<std::string> names = {"smoke", "models", "edge", "sweep", "full", std::string(kNearMiss)};
  return names;
}

Params decode_size(const OpUse& use) {
  return at_contexts(use, {has_parameter(use, "n_tokens") ? tokens(1) : Params()}, {kContext})[0];
}

std::vector<Case> suite_cases(const std::string& suite, const std::vector<Model>& models,
                              const std::vector<std::string>& ops) {
  Collector collector(ops);
  if (suite == "smoke" || suite == "full") collector.add_smoke();
  if (suite == "edge" || suite == "full") collector.add_edge();
  if (suite == "models" || suite == "full") collector.add_models(models);
  if (suite == "sweep" || suite == "full") collector.add_sweeps(models);
  if (suite == "sweep") collector.add_default_sweeps();
  if (suite == kNearMiss) collector.add_near_misses();
  return std::move(collector.cases);
}

}  // namespace fusebench
