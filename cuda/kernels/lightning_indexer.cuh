// What the indexer's kernels share.
#pragma once

#include <cuda_fp16.h>

#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {

template <class Key>
struct IndexerArgs {
  Tensor<const float, 4> q;
  Tensor<const Key, 3> keys;
  Tensor<const float, 3> weights;
  Tensor<const half, 3> mask;
  Tensor<const int32_t, 1> cells;
  Tensor<float, 3> score;
  uint32_t n_seqs, n_tokens, n_head, head_dim, n_scores;

  IndexerArgs(const Step& step, const Plan& plan)
      : q(bound(plan, step, "q")),
        keys(bound(plan, step, "keys")),
        weights(bound(plan, step, "weights")),
        mask(bound(plan, step, "mask")),
        cells(bound(plan, step, "cells")),
        score(bound(plan, step, "score")),
        n_seqs(step["q"].shape[0]),
        n_tokens(step["q"].shape[1]),
        n_head(step["q"].shape[2]),
        head_dim(step["q"].shape[3]),
        n_scores(step["score"].columns()) {}

  __device__ uint32_t row_of(uint32_t place) const { return cells.data ? cells(place) : place; }
};

/// Returns false if the shape, the strides or the GPU are not for it.
bool try_indexer_on_tensor_cores(const Step& step, Plan& plan);

}  // namespace fusebench::cuda
