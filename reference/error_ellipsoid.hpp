// Where the error in a row of a delta net's state may lie. A token takes back part of the error along its key, which
// no bound on lengths alone can see. With it, the bound levels off where that one would grow with every token.
#pragma once

#include <Eigen/Core>

namespace fusebench {

class ErrorEllipsoid {
 public:
  /// `worst_case` holds the sum of any errors that it was given. `independent` adds them as variances.
  enum class Sum { worst_case, independent };

  ErrorEllipsoid(Eigen::Index size, double radius, Sum sum)
      : shape_(Eigen::MatrixXd::Identity(size, size) * radius * radius), sum_(sum) {}

  /// e ← (e ∘ decay)·(I − beta·k·kᵀ), plus up to `along_key` times k, plus up to `radius` in any direction.
  void advance(const Eigen::ArrayXd& decay, const Eigen::VectorXd& k, double beta, double along_key, double radius);

  /// The largest |e·x|, or its deviation.
  double reach(const Eigen::VectorXd& x) const;
  /// The same for each element of e.
  Eigen::ArrayXd reaches() const { return shape_.diagonal().array().abs().sqrt(); }

 private:
  Eigen::MatrixXd shape_;  // its lower half alone: nothing would damp a difference between the two
  Sum sum_;
};

}  // namespace fusebench
