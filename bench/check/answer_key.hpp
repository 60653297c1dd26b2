#pragma once

#include <functional>
#include <map>

#include "bench/check/judge.hpp"
#include "cases/problem.hpp"

namespace fusebench {

/// What an implementation is allowed.
struct Allowance {
  Numerics numerics = {};
  bool any_ties = false;  // its top-k may choose among equal scores in any way
};

/// A problem's right answers, with a bound for each class of precision. Each is worked out on first use.
class AnswerKey {
 public:
  explicit AnswerKey(Problem problem) : problem_(std::move(problem)) {}

  const Problem& problem() const { return problem_; }
  const Expectations& expectations(Numerics numerics = {});

  /// Finds the tightest class that the outputs meet. They fail if that is looser than what is allowed.
  Verdict judge_outputs(const Tensors& outputs, const Allowance& allowance);
  /// The same for the answers in the case's tensor file, if it has any.
  Verdict judge_given_answers();

 private:
  struct Candidate {
    std::string output;
    std::string label;
    const HostTensor& values;
    double storage_roundoff = 0;
  };
  using Candidates = std::vector<Candidate>;

  Verdict climb(const Candidates& candidates, const Allowance& allowance);
  Verdict judge_at(const Candidates& candidates, Numerics numerics, bool any_ties, bool explains = false);
  /// What would have to be declared for these to pass; empty if that would not do.
  std::string softplus_hint(const Candidates& candidates, Numerics allowed, const Verdict& failed);
  std::string class_hint(const Candidates& candidates, Numerics allowed, const Verdict& failed);

  Problem problem_;
  std::map<std::pair<Precision, SoftplusLoss>, Expectations> expectations_;
};

}  // namespace fusebench
