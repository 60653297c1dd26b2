// What the host side of every scan kernel needs to know about a step.
#pragma once

#include "core/kernels/recurrence.hpp"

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

}  // namespace fusebench
