#pragma once

#include <functional>

#include "bench/check/answer_key.hpp"
#include "bench/check/device_link.hpp"
#include "cases/chain.hpp"

namespace fusebench {

struct CheckOptions {
  int repeats = 1;  // from 2 on, runs must agree bit for bit, unless the variant has atomics
  bool pdl = true;  // where the device has it
  /// For a watchdog. It is told what a crash would mean, if anything.
  std::function<void(const std::string& circumstance)> before_each_run = {};
  /// A reference may take long, and is not the kernel's hang.
  std::function<void()> before_judging = {};
};

/// Puts variants of one problem through the runs that docs/checking.md describes.
class Checker {
 public:
  explicit Checker(Problem problem) : key_(std::move(problem)) {}

  const Problem& problem() const { return key_.problem(); }
  AnswerKey& key() { return key_; }
  /// Of the same problem on other values.
  AnswerKey& decoy();

  /// `chain` is the variant's, for this problem.
  Verdict check(DeviceLink& link, const Variant& variant, const Chain& chain, const CheckOptions& options = {});

 private:
  AnswerKey key_;
  std::optional<AnswerKey> decoy_;
};

/// What the variant declares, and what the backend is known to lose in these steps.
Allowance allowance_for(const Variant& variant, const Chain& chain, const Backend& backend);

/// What checking a chain takes of the host's memory, at most.
int64_t host_bytes_needed(const Problem& problem, const Chain* chain = nullptr);

}  // namespace fusebench
