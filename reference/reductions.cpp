// The calls that work along the last axis.
#include <numbers>

#include "core/kernels/rope.hpp"
#include "core/parallel.hpp"
#include "reference/primitive.hpp"

namespace fusebench {
namespace {

using Eigen::ArrayXd;
using namespace rounding;

constexpr double kLargest = std::numeric_limits<float>::max();

struct Row {
  ArrayXd value;
  ArrayXd error;

  Row(ArrayXd values, ArrayXd errors) : value(std::move(values)), error(std::move(errors)) {}
  Row(const Expected& tensor, int64_t row)
      : value(Eigen::Map<const ArrayXd>(tensor.value.data() + row * tensor.shape.back(), tensor.shape.back())),
        error(Eigen::Map<const Eigen::ArrayXf>(tensor.bound.data() + row * tensor.shape.back(), tensor.shape.back())
                  .cast<double>()) {}

  double size() const { return static_cast<double>(value.size()); }
};

Row unknown_like(const Row& row) {
  return {ArrayXd::Zero(row.value.size()), ArrayXd::Constant(row.value.size(), HUGE_VAL)};
}

/// `magnitude` is the sum of the terms' sizes, and `error` that of their errors.
Bounded sum_of(double value, double magnitude, double error, double terms) {
  if (magnitude + error > kLargest) return {NAN, HUGE_VAL};
  return {value, error + longest_sum(terms - 1) * kU * (magnitude + error) + terms * kFlush};
}

Bounded total(const Row& row) { return sum_of(row.value.sum(), row.value.abs().sum(), row.error.sum(), row.size()); }

Bounded sum_of_squares(const Row& row) {
  const double squares = row.value.square().sum();
  return sum_of(squares, squares, ((2 * row.value.abs() + row.error) * row.error).sum() + kU * squares, row.size());
}

/// The row over √square. `least` is the smallest that a kernel's square may be.
Row over_root(const Row& row, double square, double least) {
  if (!(least > kFlush)) return unknown_like(row);
  const double scale = 1 / std::sqrt(square);
  const double relative = std::sqrt(square / least) - 1 + kInverseRoot + 2 * kU;
  return {row.value * scale, scale * (row.error * (1 + relative) + row.value.abs() * relative) + (1 + scale) * kFlush};
}

Row over_rms(const Row& row, const Params& scalars) {
  const Bounded squares = sum_of_squares(row);
  const double variance = squares.value / row.size() + scalars.real("eps");
  return over_root(row, variance, variance * (1 - 2 * kU - kDivision) - squares.error / row.size() - 2 * kFlush);
}

/// The variance is that of the centred row. Taking it as mean(x²) − mean(x)² loses more, where the mean is large.
Row standardised(const Row& row, const Params& scalars) {
  const Bounded sum = total(row);
  const double mean = sum.value / row.size();
  const ArrayXd centred = row.value - mean;
  return over_rms(
      {centred, row.error + sum.error / row.size() + kDivision * std::abs(mean) + kU * centred.abs() + kFlush},
      scalars);
}

Row of_unit_length(const Row& row, const Params& scalars) {
  const Bounded squares = sum_of_squares(row);
  const double floor = std::pow(double{scalars.real("eps")}, 2);
  if (std::isnan(squares.value)) return unknown_like(row);
  const double square = std::max(squares.value, floor);
  return over_root(row, square, std::max(square - squares.error, floor / 2) * (1 - 4 * kU));
}

/// An online kernel rescales each term by a second exponential.
Row soft_max(const Row& row, const Params& /*scalars*/) {
  const auto exp = [](double v) { return std::exp(v); };  // Eigen's own stops short of 0
  if (row.value.isNaN().any() || !std::isfinite(row.value.maxCoeff())) return unknown_like(row);
  const ArrayXd below = row.value - row.value.maxCoeff();
  const ArrayXd slack = row.error + 2 * below.unaryExpr(&exp_error) + below.isFinite().select(kU * below.abs(), 0);
  const ArrayXd weights = below.unaryExpr(exp), most = (below + slack).unaryExpr(exp),
                least = (below - slack).unaryExpr(exp);
  const ArrayXd shares = weights / weights.sum();
  const ArrayXd spread = (most / least.sum() - shares).max(shares - least / most.sum());
  if (!row.error.isFinite().all()) return unknown_like(row);
  const ArrayXd error = spread.isFinite().select(spread.min(1.0), 1.0);
  return {shares, error + (shares + error) * (longest_sum(row.size()) * kU + kDivision + 2 * kU) + 4 * kFlush};
}

Row summed(const Row& row, const Params& /*scalars*/) {
  const Bounded sum = total(row);
  return {ArrayXd::Constant(1, sum.value), ArrayXd::Constant(1, sum.error)};
}

Row running_sum(const Row& row, const Params& /*scalars*/) {
  Row result = row;
  double value = 0, magnitude = 0, error = 0;
  for (Eigen::Index index = 0; index < row.value.size(); ++index) {
    value += row.value[index], magnitude += std::abs(row.value[index]), error += row.error[index];
    const Bounded sum = sum_of(value, magnitude, error, static_cast<double>(index + 2));
    result.value[index] = sum.value, result.error[index] = sum.error;
  }
  return result;
}

void set_row(Expected& tensor, int64_t row, const Row& values) {
  for (Eigen::Index column = 0; column < values.value.size(); ++column)
    set_element(tensor, row * tensor.shape.back() + column, settled({values.value[column], values.error[column]}));
}

Row weighted(const Row& row, const Row& weight) {
  const ArrayXd value = row.value * weight.value;
  return {value,
          row.error * (weight.value.abs() + weight.error) + row.value.abs() * weight.error + kU * value.abs() + kFlush};
}

PrimitiveRule along_rows(Row (*rule)(const Row&, const Params&)) {
  return {[rule](const PrimitiveCall& call) {
    const Expected& source = call["src"];
    Expected result(call.shape);
    parallel_for(product(call.shape) / call.shape.back(), 4 * source.shape.back(), [&](int64_t row) {
      const Row own = rule(Row(source, row), call.scalars);
      if (!call.inputs.contains("weight")) return set_row(result, row, own);
      set_row(result, row, weighted(own, Row(call["weight"], row_under(call["weight"].shape, call.shape, row))));
    });
    return result;
  }};
}

Expected ssm_conv(const PrimitiveCall& call) {
  const Expected &source = call["src"], &weight = call["weight"];
  const int64_t channels = weight.shape[0], taps = weight.shape[1], tokens = call.shape.end()[-2];
  Expected result(call.shape);
  parallel_for(product(source.shape) / source.shape.back(), tokens * taps, [&](int64_t row) {
    const Row inputs(source, row), weights(weight, row % channels);
    for (int64_t token = 0; token < tokens; ++token) {
      const Row terms = weighted({inputs.value.segment(token, taps), inputs.error.segment(token, taps)}, weights);
      set_element(result, (row / channels * tokens + token) * channels + row % channels, settled(total(terms)));
    }
  });
  return result;
}

/// A kernel may reach a pair's frequency by an exponential, or by one product for each pair before it.
Bounded angle_of(const RopeAngles& angles, int64_t pair, Bounded position, Bounded divisor) {
  const double exponent = std::numbers::ln2 * angles.log2_step * static_cast<double>(pair);
  const double frequency = angles.frequency(pair) / divisor.value;
  const double relative = 2 * kU + (pair > 0 ? exp_error(exponent) + 2 * kU * static_cast<double>(pair) : 0) +
                          (divisor.value != 1 || divisor.error > 0
                               ? kDivision + divisor.error / std::max(std::abs(divisor.value) - divisor.error, 0.0)
                               : 0);
  const double of_ramp =
      8 * kU * std::abs(angles.ext_factor) * (1 + angles.freq_scale) * std::exp(exponent) / std::abs(divisor.value);
  return {position.value * frequency,
          std::abs(position.value) * (std::abs(frequency) * relative + of_ramp) + position.error * std::abs(frequency)};
}

Expected rope(const PrimitiveCall& call) {
  const RopeAngles angles(call.scalars);
  const int64_t columns = call.shape.back(), heads = call.shape.end()[-2], tokens = call.shape.end()[-3];
  Expected result = call["src"];
  parallel_for(product(call.shape) / columns, 16 * angles.pairs, [&](int64_t row) {
    for (int64_t pair = 0; pair < angles.pairs; ++pair) {
      const Bounded position = element_of(call["pos"], angles.position_axis(pair) * tokens + row / heads % tokens);
      const Bounded angle =
          angle_of(angles, pair, position,
                   call.inputs.contains("freq_factors") ? element_of(call["freq_factors"], pair) : Bounded{1, 0});
      const int64_t first = row * columns + (angles.pairs_are_adjacent ? 2 * pair : pair);
      const int64_t second = first + (angles.pairs_are_adjacent ? 1 : angles.pairs);
      const Bounded a = element_of(result, first), b = element_of(result, second);
      const double cosine = std::cos(angle.value), sine = std::sin(angle.value), off = sine_error(angle) + 8 * kU;
      const auto turned = [&](Bounded own, Bounded other, double by) {
        const double error = (std::abs(own.value) + own.error + std::abs(other.value) + other.error) * off +
                             own.error * std::abs(cosine) + other.error * std::abs(by);
        if (!(std::abs(angle.value) + angle.error < kLargest)) return kUnknown;
        return settled({angles.magnitude * (own.value * cosine + other.value * by),
                        std::abs(angles.magnitude) * error + 4 * kFlush});
      };
      set_element(result, first, turned(a, b, -sine));
      set_element(result, second, turned(b, a, sine));
    }
  });
  return result;
}

const Registration<PrimitiveRule> kRules = {{"rms_norm", along_rows(over_rms)},
                                            {"norm", along_rows(standardised)},
                                            {"l2_norm", along_rows(of_unit_length)},
                                            {"soft_max", along_rows(soft_max)},
                                            {"sum_rows", along_rows(summed)},
                                            {"cumsum", along_rows(running_sum)},
                                            {"ssm_conv", {ssm_conv}},
                                            {"rope", {rope}}};

}  // namespace
}  // namespace fusebench
