#include "reference/scan_conversions.hpp"

#include <numbers>

namespace fusebench {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXXd;

/// A rounding error is uniform over an ulp, so it is sub-Gaussian with variance u²/3. A sum of independent ones passes
/// seven deviations with a probability under 5·10⁻¹¹.
constexpr double kSpread = rounding::kDeviations * std::numbers::inv_sqrt3;

/// How often a kernel may convert on the way from one term to y.
constexpr double kPerToken = 4;  // x, Δ·x, C·B, and that times the decay
constexpr double kPerB = 2;      // B, and B times the decay
constexpr double kPerState = 3;  // C, C times the decay, and the state
/// Truncation errs by up to u on average, and all in one direction. These are the most conversions on any one way.
constexpr double kBiasesInY = 6;
constexpr double kBiasesInState = 4;

/// A chunked kernel usually takes its decays from differences of the steps' prefix sums, which it keeps in f32.
constexpr double kRoundingsInPrefixSum = 2;
/// Past this error in an exponent, those differences mean nothing.
constexpr double kLargestExponentError = 0.1;

/// How far back the errors that a token's states share are added as such.
constexpr size_t kLongestMemory = 512;
constexpr double kFaded = 0x1p-7;

}  // namespace

ScanConversions::ScanConversions(rounding::ShortType type, ArrayXd rate, const ArrayXXd& state)
    : type_(type),
      rate_(std::move(rate)),
      squares_(ArrayXXd::Zero(state.rows(), state.cols())),
      step_squares_(squares_),
      peak_(state.abs()),
      underflows_(squares_),
      x_squares_(ArrayXd::Zero(state.cols())),
      largest_state_(peak_.maxCoeff()) {}

void ScanConversions::advance(ScanToken token, const ArrayXXd& state) {
  elapsed_ += token.step;
  token.step_spread = std::hypot(token.step_spread, kRoundingsInPrefixSum * rounding::kU * elapsed_ / type_.unit);
  const auto& [step, spread, decay, b, x] = token;
  const double widest = 1 + step;  // an operand may be converted before or after it takes the step
  for (Eigen::Index p = 0; p < x.size(); ++p) {
    const auto kept = decay * state.col(p);
    squares_.col(p) = decay.square() * squares_.col(p) + (step * x[p] * b).square();
    step_squares_.col(p) = decay.square() * step_squares_.col(p) + (spread * (x[p] * b + rate_ * kept)).square();
    peak_.col(p) = (decay * peak_.col(p)).max((kept + step * x[p] * b).abs());
    underflows_.col(p) = decay * underflows_.col(p) + widest * (b.abs() + std::abs(x[p]));
  }
  x_squares_ += (widest * x).square();
  largest_state_ = std::max(largest_state_, peak_.maxCoeff());
  const double largest_factor = std::max(b.abs().maxCoeff(), x.abs().maxCoeff());
  largest_operand_ = std::max({largest_operand_, largest_state_, std::max(step, 1.0) * largest_factor});
  recent_.push_front(std::move(token));
  if (recent_.size() > kLongestMemory) recent_.pop_back();
}

bool ScanConversions::has_overflowed() const {
  return largest_operand_ > type_.largest || rounding::kU * elapsed_ * rate_.abs().maxCoeff() > kLargestExponentError;
}

/// An error in a token's x or step reaches y through all the states at once, so those add before they are squared.
ArrayXd ScanConversions::shared_variance(const ArrayXd& c, const ArrayXXd& state) {
  ArrayXd variance = ArrayXd::Zero(state.cols());
  ArrayXd older = state.matrix().transpose() * (c * rate_).matrix();  // y's slope in a step, by way of its decay
  ArrayXd reader = c;
  const double faded = kFaded * c.abs().maxCoeff();
  for (const ScanToken& token : recent_) {
    const double share = (reader * token.b).sum();
    older -= (reader * rate_ * token.b).sum() * token.step * token.x;
    variance +=
        kPerToken * (share * token.step * token.x).square() + (token.step_spread * (share * token.x + older)).square();
    largest_operand_ = std::max(largest_operand_, std::max(token.step, 1.0) * std::abs(share));
    reader *= token.decay;
    if (reader.abs().maxCoeff() <= faded) break;
  }
  return variance;
}

ArrayXd ScanConversions::y_bound(const ArrayXd& c, const ArrayXXd& state) {
  const auto read = [](const ArrayXd& weights, const ArrayXXd& held) -> ArrayXd {
    return held.matrix().transpose() * weights.matrix();
  };
  const ArrayXd y = read(c, state);
  const ArrayXd terms = read(c.square(), squares_);
  const ArrayXd unshared = kPerToken * terms + read(c.square(), step_squares_);
  const ArrayXd variance =
      shared_variance(c, state).max(unshared) + kPerB * terms + kPerState * read(c.square(), peak_.square());
  largest_operand_ = std::max({largest_operand_, c.abs().maxCoeff(), y.abs().maxCoeff()});

  const double c_sum = c.abs().sum();
  const ArrayXd underflows = read(c.abs(), underflows_) + (1 + c_sum) * (1 + kSpread * x_squares_.sqrt()) +
                             static_cast<double>(c.size()) * largest_state_;
  return type_.unit * (kBiasesInY * y.abs() + kSpread * variance.sqrt()) + type_.underflow * underflows;
}

ArrayXXd ScanConversions::state_bound(const ArrayXXd& state) const {
  const ArrayXXd variance = (2 + kPerB) * squares_ + step_squares_ + 2 * peak_.square();
  const ArrayXXd underflows = underflows_.rowwise() + (1 + kSpread * x_squares_.sqrt()).transpose();
  return type_.unit * (kBiasesInState * state.abs() + kSpread * variance.sqrt()) + type_.underflow * underflows;
}

}  // namespace fusebench
