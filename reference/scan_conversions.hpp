// What a scan loses by converting its operands to a short type. Its sums are long and their roundings mostly cancel, so
// the bound is probabilistic (Higham and Mary, 2019): it grows with the root of the terms' squares, not with their sum.
#pragma once

#include <Eigen/Core>
#include <deque>

#include "reference/rounding.hpp"

namespace fusebench {

/// One token of one head. Arrays are [d_state], but x is [head_dim].
struct ScanToken {
  double step;
  double step_spread;  // how far converting dt and the step moves it, in unit roundoffs
  Eigen::ArrayXd decay, b, x;
};

/// Follows one head of one sequence. States are [d_state, head_dim].
class ScanConversions {
 public:
  ScanConversions(rounding::ShortType type, Eigen::ArrayXd rate, const Eigen::ArrayXXd& state);

  /// `state` is the exact one before the token.
  void advance(ScanToken token, const Eigen::ArrayXXd& state);
  /// These take the exact state after it.
  Eigen::ArrayXd y_bound(const Eigen::ArrayXd& c, const Eigen::ArrayXXd& state);
  Eigen::ArrayXXd state_bound(const Eigen::ArrayXXd& state) const;

  /// Whether some operand has left its type's range. A chunked kernel spreads that to earlier tokens too.
  bool has_overflowed() const;

 private:
  Eigen::ArrayXd shared_variance(const Eigen::ArrayXd& c, const Eigen::ArrayXXd& state);

  rounding::ShortType type_;
  Eigen::ArrayXd rate_;
  std::deque<ScanToken> recent_;  // the newest first
  Eigen::ArrayXXd squares_;       // of the state's terms
  Eigen::ArrayXXd step_squares_;  // of what each step's spread does to the state
  Eigen::ArrayXXd peak_;          // the most that is left of any earlier state: a chunk may start at any of them
  Eigen::ArrayXXd underflows_;    // what operands below the type's range cost, in its subnormal steps
  Eigen::ArrayXd x_squares_;      // undecayed, since a kernel may decay a factor before it converts it
  double elapsed_ = 0;            // the sum of the steps
  double largest_state_;
  double largest_operand_ = 0;
};

}  // namespace fusebench
