// Composing bounds through 39 divisions would explode, though the iteration itself contracts. So each rounding is
// carried to the result by the exact derivative of the steps after it, in logarithms, where errors are relative.
#include "core/kernels/hc_comb.hpp"

#include "core/parallel.hpp"
#include "reference/primitive.hpp"
#include "reference/whole_op.hpp"

namespace fusebench {
namespace {

using namespace rounding;
using Comb = Eigen::Array<double, kCombStreams, kCombStreams, Eigen::RowMajor>;  // [source, destination]
using Flat = Eigen::Matrix<double, kCombSize, 1>;
using Derivative = Eigen::Matrix<double, kCombSize, kCombSize>;

/// Four additions, and a division or its reciprocal and a product.
constexpr double kPerStep = 5 * kU + kDivision;
/// Below this a kernel's sums may underflow, and past the other first order says nothing.
constexpr double kSmallestEntry = 1e-15, kLargestError = 0.25;

/// Steps sum over sources and over destinations in turn.
bool sums_sources(int64_t step) { return step % 2 == 0; }

/// `steps` holds the comb after each. Their own roundings are f32 in every class.
Flat relative_error(const std::vector<Comb>& steps, const Comb& first_error) {
  Derivative derivative = Derivative::Identity();
  Flat error = Flat::Zero();
  for (auto step = std::ssize(steps); step-- > 0;) {
    error += kPerStep * derivative.cwiseAbs().rowwise().sum();
    const int along = sums_sources(step) ? kCombStreams : 1, across = sums_sources(step) ? 1 : kCombStreams;
    for (int line = 0; line < kCombStreams; ++line) {
      const auto member = [&](int index) { return line * across + index * along; };
      Flat of_sum = Flat::Zero();
      for (int index = 0; index < kCombStreams; ++index) of_sum += derivative.col(member(index));
      for (int index = 0; index < kCombStreams; ++index)
        derivative.col(member(index)) -= of_sum * steps[step].data()[member(index)];
    }
  }
  return error + derivative.cwiseAbs() * Flat::Map(first_error.data());
}

Expected first_combs(const WholeOpCall& call) {
  const auto in_class = [&](Expected tensor) { return converted(std::move(tensor), call.numerics.precision); };
  const Expected scales = in_class(call.bounded("scale"));
  Expected scale(Dims{1});
  set_element(scale, 0, element_of(scales, kCombScale));
  const Expected scaled = in_class(apply_rule("mul", {{"a", in_class(call.bounded("mixes"))}, {"b", scale}}));
  const Expected all = in_class(apply_rule("add", {{"a", scaled}, {"b", in_class(call.bounded("base"))}}));

  Expected logits(Dims{all.shape[0], kCombStreams, kCombStreams});
  for (int64_t index = 0; index < product(logits.shape); ++index)
    set_element(logits, index, element_of(all, index + (index / kCombSize + 1) * kFirstCombMix));
  const Params plus_eps = {{"scale", 1.0}, {"bias", call.scalars.at("eps")}};
  return in_class(apply_rule("scale", {{"a", apply_rule("soft_max", {{"src", logits}})}}, plus_eps));
}

Expectations reference_hc_comb(const WholeOpCall& call) {
  const double eps = call.scalars.real("eps");
  Expected result = first_combs(call);
  result.axes = {"token", "source", "destination"};
  parallel_for(result.shape[0], 256 * call.scalars.integer("n_iter"), [&](int64_t token) {
    Comb comb = Comb::Map(&result.value[token * kCombSize]);
    const Comb first_error =
        Eigen::Array<float, kCombStreams, kCombStreams, Eigen::RowMajor>::Map(&result.bound[token * kCombSize])
            .cast<double>() /
        comb;
    const bool is_in_range = (comb >= kSmallestEntry).all();
    std::vector<Comb> steps;
    for (int64_t step = 0; step < 2 * call.scalars.integer("n_iter") - 1; ++step) {
      if (sums_sources(step)) {
        comb.rowwise() /= (comb.colwise().sum() + eps).eval();
      } else {
        comb.colwise() /= (comb.rowwise().sum() + eps).eval();
      }
      steps.push_back(comb);
    }
    const Flat error = relative_error(steps, first_error);
    const double past_first_order = 1 + 4 * error.maxCoeff();
    for (int index = 0; index < kCombSize; ++index) {
      const double value = comb.data()[index];
      const Bounded element = {value, value * error[index] * past_first_order + kCombSize * kFlush};
      set_element(result, token * kCombSize + index,
                  is_in_range && (error.array() < kLargestError).all() ? element : kUnknown);
    }
  });
  return {{"comb", converted(std::move(result), call.numerics.precision)}};
}

const Registration<WholeOpRule> kRules = {{"hc_comb", reference_hc_comb}};

}  // namespace
}  // namespace fusebench
