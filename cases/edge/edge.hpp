// The `edge` suite: cases for the faults that real kernels have had, and those that follow from each op's contract.
// A case's `fault` parameter says what it looks for.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "cases/case.hpp"

namespace fusebench {

/// Each file of named cases registers one.
using EdgeFamily = void (*)(std::vector<Case>& cases);

std::vector<Case> derived_edge_cases(const Op& op);

/// Collects cases for a family of ops: a base op and the fusions built on it.
class EdgeCases {
 public:
  EdgeCases(std::vector<Case>& cases, std::initializer_list<const char*> ops, Params defaults);

  /// Adds the case for each op of the family.
  void add(const std::string& fault, const Params& params, const Case::Tweak& tweak = {}, int repeats = 1);

 private:
  std::vector<Case>& cases_;
  std::vector<const Op*> ops_;
  Params defaults_;
};

/// More rows than a grid axis or a software driver's loop budget holds.
constexpr int64_t kPastGridLimit = 65536 + 1;

}  // namespace fusebench
