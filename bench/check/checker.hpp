#pragma once

#include <functional>

#include "bench/check/device_link.hpp"
#include "bench/check/judge.hpp"
#include "cases/chain.hpp"

namespace fusebench {

struct CheckOptions {
  Precision precision = Precision::f32;
  int repeats = 1;
  bool pdl = true;                             // where the device has it
  std::function<void()> before_each_run = {};  // for a watchdog
};

/// A problem and its right answers, which are worked out on first use.
class Checker {
 public:
  explicit Checker(Problem problem) : problem_(std::move(problem)) {}

  const Problem& problem() const { return problem_; }
  const Expectations& expectations();

  /// Whether the reference agrees with the answers in the case's tensor file, if it has any.
  Verdict judge_given_answers();
  Verdict judge_outputs(const Tensors& outputs, Precision precision, bool any_ties = false);

  /// Runs the chain `repeats` times on poisoned memory. It passes if every element is within its bound, nothing else
  /// was written, and all runs agree bit for bit. Under PDL, it must also wait for inputs that arrive late.
  Verdict check(DeviceLink& link, const Chain& chain, const CheckOptions& options = {});

 private:
  Verdict judge_output(const std::string& output, const std::string& label, const HostTensor& got, Tolerance tolerance,
                       bool any_ties);

  Problem problem_;
  std::optional<Expectations> expectations_;
};

/// What checking a chain takes of the host's memory, at most.
int64_t host_bytes_needed(const Problem& problem, const std::vector<View>& scratch = {});

}  // namespace fusebench
