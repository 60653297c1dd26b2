#include "reference/error_ellipsoid.hpp"

#include <cmath>

namespace fusebench {

using Eigen::VectorXd;

void ErrorEllipsoid::advance(const Eigen::ArrayXd& decay, const VectorXd& k, double beta, double along_key,
                             double radius) {
  double kept = decay[0] * decay[0];
  if ((decay != decay[0]).any()) {
    shape_ = decay.matrix().asDiagonal() * shape_ * decay.matrix().asDiagonal();
    kept = 1;
  }
  // The projection takes k·halfᵀ + half·kᵀ from the shape.
  const VectorXd pulled = shape_.selfadjointView<Eigen::Lower>() * k;
  const VectorXd half = beta * (pulled - beta * k.dot(pulled) / 2 * k);

  double key_weight = along_key * along_key, ball_weight = radius * radius;
  if (sum_ == Sum::worst_case) {
    // Of the ellipsoids that hold the sum of three, this has the least trace (Kurzhanski and Vályi, 1997).
    const double trace = shape_.trace();
    const double old_size = std::sqrt(kept * std::max(trace - 2 * k.dot(half), 1e-6 * trace));
    const double key_size = along_key * k.norm(), ball_size = radius * std::sqrt(static_cast<double>(k.size()));
    const auto inflation = [total = old_size + key_size + ball_size](double size) {
      return size > 0 ? total / size : 0;
    };
    kept *= inflation(old_size), key_weight *= inflation(key_size), ball_weight *= inflation(ball_size);
  }
  const VectorXd change = kept * half - key_weight / 2 * k;
  for (Eigen::Index i = 0, rest = k.size(); rest > 0; ++i, --rest)
    shape_.col(i).tail(rest) = kept * shape_.col(i).tail(rest) - change[i] * k.tail(rest) - k[i] * change.tail(rest);
  shape_.diagonal().array() += ball_weight;
}

double ErrorEllipsoid::reach(const VectorXd& x) const {
  return std::sqrt(std::abs(x.dot(shape_.selfadjointView<Eigen::Lower>() * x)));
}

}  // namespace fusebench
