// The causal convolution before a recurrence, with its state. docs/layer-ops.md has the maths.
#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/kernel_spec.hpp"
#include "core/kernels/recurrence.hpp"

namespace fusebench {
namespace {

void check_conv(const Step& step) {
  if (const int64_t taps = step["weight"].columns(); step["state"].columns() != taps - 1) {
    throw UsageError(fmt::format("a weight of {} taps needs a state of {} old values, not {}", taps, taps - 1,
                                 step["state"].columns()));
  }
  check_states(step);
}

const Registration<KernelSpec> kKernels = {{"ssm_conv_silu",
                                            {.does = "the op, where w is W − 1",
                                             .inputs = {{"state", "slots,C,w"},
                                                        {"ids", "S", Types::i32, !kOptional, "slots"},
                                                        {"x", "S,T,C"},
                                                        {"weight", "C,W"},
                                                        {"bias", "C", Types::f32, kOptional}},
                                             .outputs = {{"y", "S,T,C"}, {"state_out", "snapshots,S,C,w"}},
                                             .check = check_conv}}};

}  // namespace
}  // namespace fusebench
