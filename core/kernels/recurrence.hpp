// Cuts a recurrence along its tokens. Its kernel must allow that, without ids, `state` is a slot of `state_out`.
#pragma once

#include <vector>

#include "core/step.hpp"

namespace fusebench {

/// Two steps that equal this one: its first `tokens` tokens, then the rest. The state passes through `state_out`.
std::vector<Step> split_tokens(const Step& step, int64_t tokens);

/// Steps of at most `max_tokens` tokens that equal this one.
std::vector<Step> in_pieces_of(const Step& step, int64_t max_tokens);

/// Of a step whose first output is [S,T,...].
inline int64_t tokens_of(const Step& step) { return step.outputs.front().view.shape[1]; }

/// For KernelSpec::check.
void check_states(const Step& step);

}  // namespace fusebench
