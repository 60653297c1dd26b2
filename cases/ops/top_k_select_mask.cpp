#include "cases/ops/top_k_select_mask.hpp"

#include <cmath>

#include "cases/ops/mask_chains.hpp"
#include "core/errors.hpp"

namespace fusebench {
namespace {

/// Adds the selection, and returns the top_k_mask step that consumes it.
Step add_selection(const Problem& problem, Chain& chain) {
  Step mask = problem.call("top_k_mask");
  Dims shape = mask["score"].shape;
  shape.back() = std::min(shape.back(), problem.params().integer("k"));
  const View picks = chain.scratch(shape, DType::i32);
  chain.add({"top_k", {{"score", mask["score"]}}, {{"picks", picks}}});
  mask.inputs.push_back({"picks", picks});
  return mask;
}

void add_unfused(const Problem& problem, Chain& chain) { chain.add(add_selection(problem, chain)); }

/// The DSA chain never looks at a score, so it would keep a dead pick.
void require_live_picks(const Problem& problem, const View& picks) {
  const std::span<const float> scores = problem.inputs().at("score").as<float>();
  const auto choices = static_cast<int64_t>(scores.size()) / picks.rows();
  for (int64_t row = 0; row < picks.rows(); ++row) {
    const auto live =
        std::ranges::count_if(scores.subspan(row * choices, choices), [](float v) { return v > -INFINITY; });
    if (live < picks.columns()) throw OutsideDomain("the chain needs k scores above -inf in every row");
  }
}

void add_primitives(const Problem& problem, Chain& chain) {
  Step mask = add_selection(problem, chain);
  if (!mask.has("blocks") && !mask.has("extra") && mask["score"].columns() <= mask["out"].columns()) {
    require_live_picks(problem, mask["picks"]);
    mask = without(mask, {"score"});
  }
  add_mask_chain(mask, problem, chain);
}

const Registration<OpPointer> kOp = {{"top_k_select_mask", std::make_shared<TopKSelectMask>()}};

}  // namespace

void TopKSelectMask::complete(Params& params) const { params.set("score", 1); }

Signature TopKSelectMask::signature(const Params& params) const {
  Signature tensors = TopKMask::signature(params);
  std::erase_if(tensors.inputs, [](const TensorSpec& input) { return input.name == "picks"; });
  return tensors;
}

std::vector<Variant> TopKSelectMask::variants() const {
  return {single_launch("fused", Role::fused, "top_k_select_mask", {"k"}),
          {"unfused", add_unfused, Role::upstream},
          {"primitives", add_primitives, Role::unfused}};
}

}  // namespace fusebench
