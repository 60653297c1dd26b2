// What the host side of every delta net kernel needs to know about a step.
#pragma once

#include "core/kernels/recurrence.hpp"

namespace fusebench {

struct DeltaNetSizes {
  int64_t n_seqs, n_tokens, n_head, n_key_head, head_dim, snapshots;
  int64_t head_run;  // value head h reads key head h / head_run % n_key_head
  bool per_channel;  // g has a value for each of a key's elements
  bool is_block;     // q, k, g and beta are still the projections' raw outputs

  explicit DeltaNetSizes(const Step& step);
};

/// With a block's `alpha` and `b` under the names and shapes of the `g` and `beta` that they become.
Step with_gate_names(Step step);

}  // namespace fusebench
