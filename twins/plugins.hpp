// Kernels behind the plug-in interface, as a user would write them, each with room for one mistake.
#pragma once

#include "twins/plain_scan.hpp"

namespace fusebench {

enum class GateFault {
  none,
  forks_and_joins,  // no fault: a second stream, tied to the given one by events
  default_stream,
  own_stream,
  one_launch_astray,
  weights_kept,
  kernels_backwards,
  counter_never_reset,
  skips_written,
  needs_poison,
  idle_under_pdl,
  never_waits_when_large,
  first_of_a_graph_only,
  writes_far_past_end,
  reads_next_token,
  fixed_eps,
  nan_for_infinity
};

/// Each returns a cudaError_t. They exist only in a build with CUDA.
int launch_plain_gate(const fusebench_call* call, void* stream, int pdl, GateFault fault);  // with the norm, if asked
int launch_plain_scan(const PlainScan& scan, void* stream);

/// Tokens times streams, for the faults that keep their weights in a buffer of their own.
constexpr int64_t kMostKeptWeights = 4096;

}  // namespace fusebench
