#pragma once

#include <array>
#include <vector>

#include "bench/results/results.hpp"

namespace fusebench {

/// One row in two runs. Either side may be null, never both.
struct RowPair {
  const Row* before = nullptr;
  const Row* after = nullptr;

  const Row& any() const { return after ? *after : *before; }
};

/// Joins on case, backend, variant, mode and cache, and on the device where a run has several for one backend.
/// A row that did not pass and has no mode stands for every mode and cache state.
std::vector<RowPair> pair_rows(const Results& base, const Results& next);

/// The op of the rows that stand for a model's per-token view.
constexpr std::string_view kTokenOp = "token";

/// Each run's per-token view as rows, so that it is compared like any others. A token's case names its calls, so one
/// that covers other work is another row.
std::array<Results, 2> token_rows(const Results& base, const Results& next);

/// Throws UsageError if a backend of both runs had no device in common.
void require_same_devices(const Results& base, const Results& next);

}  // namespace fusebench
