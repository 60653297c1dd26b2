// One head of one sequence of a delta net, with the bound on its state. docs/error-bound.md derives it.
#pragma once

#include <optional>

#include "reference/error_ellipsoid.hpp"
#include "reference/rounding.hpp"

namespace fusebench {

/// A query or a key, and how far a kernel's may be from it.
struct DeltaVector {
  Eigen::VectorXd value;
  double error = 0;        // in any direction
  double scale_error = 0;  // relative, and shared by all its elements
  double raw_scale = 1;    // a kernel may work on so many times the value, and divide later
};

struct DeltaToken {
  DeltaVector q, k;
  Eigen::ArrayXd v, v_error;
  Eigen::ArrayXd g, g_error;  // of one element, or one for each of the key's
  rounding::Bounded beta;
  /// How many times over a conversion of their inputs moves g and beta, relatively.
  double g_spread = 1, beta_spread = 1;
};

class DeltaHead {
 public:
  /// `state` is [key, value], and `errors` has the 2-norm of each of its columns' errors.
  DeltaHead(Eigen::MatrixXd state, const Eigen::ArrayXd& errors, rounding::ShortType type);

  void advance(const DeltaToken& token);
  /// The values, and their bounds.
  std::pair<Eigen::ArrayXd, Eigen::ArrayXd> read_out(const DeltaVector& q);
  const Eigen::MatrixXd& state() const { return state_; }
  Eigen::ArrayXXd state_bound() const;
  /// Whether a kernel's numbers may have left their range. A chunked one spreads that to earlier tokens too.
  bool has_overflowed() const { return has_overflowed_; }

 private:
  void add_conversions(const DeltaToken& token, const Eigen::ArrayXd& decay, const Eigen::ArrayXd& delta);
  void watch_range(const DeltaVector& factor);

  rounding::ShortType type_;
  Eigen::MatrixXd state_;
  /// For each value: the 2-norm of its state, or of the recent terms that a chunked kernel would sum, if that is more.
  Eigen::ArrayXd sizes_;
  Eigen::ArrayXd errors_;     // a bound on the 2-norm of its error
  ErrorEllipsoid ellipsoid_;  // holds the error of every value's state
  std::optional<ErrorEllipsoid> conversions_;
  double recent_decay_ = 0;  // the sum of −g over about a chunk
  double growth_ = 1;        // of the unstable steps
  bool has_overflowed_ = false;
};

}  // namespace fusebench
