// The `edge` suite: inputs that expose faults which real kernels have had. Each case's `fault` parameter names one.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "cases/case.hpp"

namespace fusebench {

std::vector<Case> edge_cases();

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

void add_gate_edge_cases(std::vector<Case>& cases);
void add_scan_edge_cases(std::vector<Case>& cases);
void add_mask_edge_cases(std::vector<Case>& cases);
void add_selection_edge_cases(std::vector<Case>& cases);

}  // namespace fusebench
