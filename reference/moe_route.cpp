// The router is its unfused chain, so its bound is that of those calls' rules.
#include "core/kernels/moe_route.hpp"

#include <algorithm>

#include "reference/primitive.hpp"
#include "reference/whole_op.hpp"

namespace fusebench {
namespace {

Expected gated(Expected logits, const WholeOpCall& call) {
  switch (gating_of(call.scalars)) {
    case Gating::softmax: return apply_rule("soft_max", {{"src", std::move(logits)}});
    case Gating::sigmoid: return apply_rule("sigmoid", {{"a", std::move(logits)}});
    default: return apply_rule("sqrt", {{"a", apply_rule("softplus", {{"a", std::move(logits)}}, {}, call.numerics)}});
  }
}

/// A NaN upsets any sort, so its token's ids need only be distinct and in range.
Expected best_first(Expected scores, const WholeOpCall& call) {
  for (int64_t token = 0; token < scores.shape[0]; ++token) {
    if (value_row(scores, token).isNaN().any() || bound_row(scores, token).isInf().any())
      bound_row(scores, token) = INFINITY;
  }
  const Params order = {{"order", "desc"}, {"any_order", 0}};
  PrimitiveCall ranking{order, {scores.shape[0], call.scalars.integer("k")}, {}};
  ranking.inputs["src"] = std::make_shared<const Expected>(std::move(scores));
  if (call.seen && call.seen->contains("ids"))
    std::ranges::copy(call.seen->at("ids").as<int32_t>(), std::back_inserter(ranking.seen));
  return registry<PrimitiveRule>().at("argsort").evaluate(ranking);
}

Expectations reference_moe_route(const WholeOpCall& call) {
  const auto in_class = [&](Expected tensor) { return converted(std::move(tensor), call.numerics.precision); };
  const Expected shares = in_class(gated(in_class(call.bounded("logits")), call));
  Expected ids = best_first(call.inputs.contains("bias")
                                ? in_class(apply_rule("add", {{"a", shares}, {"b", in_class(call.bounded("bias"))}}))
                                : shares,
                            call);

  Expected weights(ids.shape);
  for (int64_t pick = 0; pick < product(ids.shape); ++pick) {
    const int64_t index = pick / ids.shape[1] * shares.shape[1] + static_cast<int64_t>(ids.value[pick]);
    set_element(weights, pick, ids.bound[pick] == 0 ? element_of(shares, index) : kUnknown);
  }
  if (call.scalars.integer("normalize")) {
    const Expected sum = in_class(apply_rule("sum_rows", {{"src", weights}}, {}, {}, {ids.shape[0], 1}));
    const Expected divisor = apply_rule("clamp", {{"a", sum}}, {{"low", kLeastWeightSum}, {"high", HUGE_VAL}});
    weights = in_class(apply_rule("div", {{"a", weights}, {"b", divisor}}));
  }
  weights = in_class(apply_rule("scale", {{"a", weights}}, {{"scale", call.scalars.at("scale")}, {"bias", 0.0}}));

  for (Expected* output : {&ids, &weights}) {
    output->axes = {"token", "pick"};
    output->freedom = Freedom::choices;
    output->has_softplus = gating_of(call.scalars) == Gating::sqrt_softplus;
  }
  return {{"ids", std::move(ids)}, {"weights", std::move(weights)}};
}

const Registration<WholeOpRule> kRules = {{"moe_route", reference_moe_route}};

}  // namespace
}  // namespace fusebench
