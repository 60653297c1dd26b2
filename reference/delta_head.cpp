#include "reference/delta_head.hpp"

namespace fusebench {
namespace {

using Eigen::ArrayXd;
using namespace rounding;

/// What is left a token later of anything that a kernel's chunk of up to 64 tokens holds.
constexpr double kInChunk = 1 - 1.0 / 64;
/// Decays may be differences of a chunk's prefix sums, as long as those stay below this.
constexpr double kLargestPrefix = 1024;
/// A multiplication by the decay, and an addition that tensor cores may truncate.
constexpr double kPerToken = 3 * kU;
/// Two multiplications, one split product, and the sum into which it first goes.
constexpr double kOnEntry = 4 * kU + kSplitProduct;
constexpr double kLargestProduct = 1e36, kLargestGrowth = 1e12;

double largest_square(const Eigen::VectorXd& x) { return x.cwiseAbs2().maxCoeff(); }

/// What flushing subnormals may lose in a product with this vector, before its scale is known and after.
double flushed(const DeltaVector& x) {
  return 2 * static_cast<double>(x.value.size()) * kFlush * (1 + x.value.norm()) * (x.raw_scale + 1 / x.raw_scale);
}

}  // namespace

DeltaHead::DeltaHead(Eigen::MatrixXd state, const ArrayXd& errors, ShortType type)
    : type_(type),
      state_(std::move(state)),
      sizes_(state_.colwise().norm().transpose()),
      errors_(errors),
      ellipsoid_(state_.rows(), errors.maxCoeff(), ErrorEllipsoid::Sum::worst_case),
      has_overflowed_(!state_.allFinite() || !errors.allFinite()) {
  if (type)
    conversions_.emplace(state_.rows(), type.unit * state_.cwiseAbs().maxCoeff(), ErrorEllipsoid::Sum::independent);
}

void DeltaHead::advance(const DeltaToken& token) {
  const Eigen::VectorXd& k = token.k.value;
  const double beta = token.beta.value, k_norm = k.norm();
  // Eigen's exp stops short of 0, so the scalar one is used.
  const auto exp = [](double v) { return std::exp(v); };
  const ArrayXd own_decay = token.g.unaryExpr(exp), most_decay = (token.g + token.g_error).unaryExpr(exp);
  const ArrayXd decay = own_decay.replicate(k.size() / own_decay.size(), 1);
  recent_decay_ = std::min(kInChunk * recent_decay_ + token.g.abs().maxCoeff(), kLargestPrefix);
  const double decay_error =
      (most_decay - own_decay + most_decay * (token.g.unaryExpr(&exp_error) + 2 * kU * recent_decay_ + kPerToken))
          .maxCoeff() +
      2 * kFlush;
  const double stretch = std::max(1.0, std::abs(1 - beta * k_norm * k_norm));

  const ArrayXd recalled = state_.transpose() * (decay * k.array()).matrix();
  const ArrayXd delta = beta * (token.v - recalled);
  const ArrayXd decayed_errors = most_decay.maxCoeff() * errors_, decayed_sizes = most_decay.maxCoeff() * sizes_;
  const ArrayXd entering = (beta * token.v).abs();
  const ArrayXd delta_error =
      std::abs(beta) * (decayed_sizes * (dot_error(static_cast<double>(k.size())) * k_norm + token.k.error) +
                        token.v_error + token.k.scale_error * recalled.abs() + flushed(token.k) * (1 + decayed_sizes)) +
      kOnEntry * entering + (kOnEntry + token.k.scale_error) * delta.abs() +
      token.beta.error * (token.v - recalled).abs() + 2 * kFlush;
  const ArrayXd scattered = stretch * decay_error * sizes_ + (kOnEntry * k_norm + token.k.error) * delta.abs() +
                            flushed(token.k) * (1 + delta.abs());
  errors_ = stretch * decayed_errors + k_norm * delta_error + scattered;
  ellipsoid_.advance(decay, k, beta, delta_error.maxCoeff(), scattered.maxCoeff());
  if (conversions_) add_conversions(token, decay, delta);

  sizes_ = (kInChunk * decayed_sizes.square() + (delta.square() + entering.square()) * k_norm * k_norm).sqrt();
  for (Eigen::Index j = 0; j < state_.cols(); ++j) {
    state_.col(j) = decay.matrix().cwiseProduct(state_.col(j)) + delta[j] * k;
    sizes_[j] = std::max(sizes_[j], state_.col(j).norm());
  }
  growth_ *= stretch * std::max(1.0, most_decay.maxCoeff());
  has_overflowed_ |= !(growth_ < kLargestGrowth) || !errors_.allFinite() ||
                     !(token.v.abs().maxCoeff() < std::min(type_.largest, kLargestProduct));
  watch_range(token.k);
}

/// Each conversion's error is taken as uniform over an ulp.
void DeltaHead::add_conversions(const DeltaToken& token, const ArrayXd& decay, const ArrayXd& delta) {
  const double beta = token.beta.value, peak = largest_square(token.k.value), deviation = type_.unit / std::sqrt(3.0);
  const double size = decay.maxCoeff() * sizes_.maxCoeff(), largest_delta = delta.abs().maxCoeff();
  const ArrayXd of_values =
      (2 + token.beta_spread * token.beta_spread) * delta.square() + 2 * (beta * token.v).square();
  const double of_recall = 4 * beta * beta * size * size * peak;
  const double of_decay =
      token.g_spread * (token.g.abs().min(kLargestPrefix) * token.g.exp()).maxCoeff() * sizes_.maxCoeff();
  const double underflow =
      type_.underflow * (1 + token.k.value.norm() + 1 / token.k.raw_scale) * (1 + size + largest_delta);
  conversions_->advance(decay, token.k.value, beta, deviation * std::sqrt(of_values.maxCoeff() + of_recall) + underflow,
                        deviation * std::sqrt(2 * largest_delta * largest_delta * peak +
                                              4 * of_decay * of_decay / static_cast<double>(decay.size())) +
                            underflow);
}

void DeltaHead::watch_range(const DeltaVector& factor) {
  const double norm = (1 + factor.value.norm()) * std::max(factor.raw_scale, 1 / factor.raw_scale),
               size = sizes_.maxCoeff();
  has_overflowed_ |= !(norm * (norm + size) < kLargestProduct) ||
                     !(std::max(size, factor.value.norm() * factor.raw_scale) < type_.largest);
}

std::pair<ArrayXd, ArrayXd> DeltaHead::read_out(const DeltaVector& q) {
  watch_range(q);
  const auto size = static_cast<double>(q.value.size());
  const ArrayXd values = state_.transpose() * q.value;
  ArrayXd bounds = (errors_ * q.value.norm()).min(ellipsoid_.reach(q.value)) +
                   sizes_ * ((dot_error(size) + kOnEntry + 2 * kU * recent_decay_) * q.value.norm() + q.error) +
                   (q.scale_error + kInverseRoot) * values.abs() + flushed(q) * (1 + sizes_);
  if (conversions_) {
    const ArrayXd variance =
        std::pow(conversions_->reach(q.value), 2) + type_.unit * type_.unit * largest_square(q.value) * sizes_.square();
    bounds += kDeviations * variance.sqrt() + 4 * type_.ulp() * values.abs() +
              type_.underflow * size * (1 + sizes_ / q.raw_scale + q.value.norm());
  }
  return {values / std::sqrt(size), bounds / std::sqrt(size)};
}

Eigen::ArrayXXd DeltaHead::state_bound() const {
  Eigen::ArrayXXd bounds =
      ellipsoid_.reaches().replicate(1, state_.cols()).min(errors_.transpose().replicate(state_.rows(), 1));
  if (conversions_)
    bounds +=
        (4 * type_.ulp() * state_.array().abs()).colwise() + (kDeviations * conversions_->reaches() + type_.underflow);
  return bounds;
}

}  // namespace fusebench
