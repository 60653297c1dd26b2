#include "core/kernels/moe_route.hpp"

#include <numeric>

#include "core/parallel.hpp"
#include "reference/cpu/kernels.hpp"
#include "reference/cpu/rows.hpp"

namespace fusebench::cpu {
namespace {

using Eigen::ArrayXf;

ArrayXf gated(const ArrayXf& logits, Gating gating) {
  if (gating == Gating::sigmoid) return logits.unaryExpr(&sigmoid);
  if (gating == Gating::sqrt_softplus)
    return logits.unaryExpr([](float v) { return std::sqrt(host_math::soft_plus(v)); });
  const ArrayXf terms = (logits - logits.maxCoeff()).unaryExpr(&host_math::fast_exp);
  return terms / terms.sum();
}

void moe_route(const Step& step, std::byte* base) {
  const Rows<float> logits(step, "logits", base), bias(step, "bias", base), weights(step, "weights", base);
  const Rows<int32_t> ids(step, "ids", base);
  parallel_for(logits.count(), 8 * logits.columns(), [&](int64_t token) {
    const ArrayXf shares = gated(logits[token], gating_of(step.scalars));
    ArrayXf scores = bias ? ArrayXf(shares + bias[0]) : shares;
    scores = scores.isNaN().select(-INFINITY, scores);
    std::vector<int32_t> order(scores.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + ids.columns(), {},
                              [&](int32_t id) { return std::pair(-scores[id], id); });
    order.resize(ids.columns());
    ids[token] = Eigen::ArrayXi::Map(order.data(), ids.columns());
    const ArrayXf picked = shares(order);
    const float divisor = step.scalars.integer("normalize") ? std::max(picked.sum(), kLeastWeightSum) : 1;
    weights[token] = picked / divisor * step.scalars.real("scale");
  });
}

const Registration<Kernel> kKernels = {{"moe_route", moe_route}};

}  // namespace
}  // namespace fusebench::cpu
