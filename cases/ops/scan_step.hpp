// What the host side of every scan kernel needs to know about a step.
//
// The kernels `ssm_scan`, `ssm_scan_simple` and `ssm_scan_gate` take:
//   state [slots,H,P,N]  x [S,T,H,P]  dt [S,T,H]  A [H,1 or N]  B, C [S,T,G,N]
//   ids [S], or none: sequence q starts from slot q
//   dt_bias [H], D [H], z [S,T,H,P], for `ssm_scan_gate` alone
// and write y [S,T,H,P] and state_out [K,S,H,P,N], with K <= T. Without ids, `state` may be a slot of `state_out`.
#pragma once

#include <vector>

#include "core/step.hpp"

namespace fusebench {

struct ScanSizes {
  int64_t n_seqs, n_tokens, n_head, head_dim, n_group, d_state, snapshots;
  bool mamba1;  // A has a value for each state

  explicit ScanSizes(const Step& step);
  int64_t heads_per_group() const { return n_head / n_group; }
};

/// Whether llama.cpp's CUDA backend multiplies chunks in f16, where it otherwise walks the tokens in f32.
constexpr bool upstream_cuda_is_chunked(int64_t tokens, int64_t head_dim, int64_t snapshots, bool mamba1) {
  return tokens > 128 && head_dim % 8 == 0 && snapshots == 1 && !mamba1;
}

/// Two steps that equal this one: its first `tokens` tokens, then the rest. The state passes through `state_out`.
std::vector<Step> split_scan(const Step& step, int64_t tokens);

/// Steps of at most `max_tokens` tokens that equal this one.
std::vector<Step> scan_in_pieces(const Step& step, int64_t max_tokens);

}  // namespace fusebench
