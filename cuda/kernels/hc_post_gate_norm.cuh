// What hc_post_gate_norm's kernels share.
#pragma once

#include "cuda/kernels/hc_post.cuh"

namespace fusebench::cuda {

struct NormArgs {
  Tensor<const float, 2> weight;
  Tensor<float, 3> normed;
  uint32_t n_streams;
  uint32_t n_embd;
  float inverse_n_embd;
  float eps;

  __device__ float inverse_rms(float squares) const { return rsqrtf(fmaf(squares, inverse_n_embd, eps)); }
};

struct PostNormArgs {
  PostArgs post;
  NormArgs norm;
};

template <int Width>
__device__ float sum_of_squares(const Pack<float, Width>& pack) {
  float sum = 0;
#pragma unroll
  for (int i = 0; i < Width; ++i) sum = fmaf(pack[i], pack[i], sum);
  return sum;
}

template <int Width>
__device__ Pack<float, Width> normed(Pack<float, Width> pack, float inverse_rms, const Pack<float, Width>* weight) {
#pragma unroll
  for (int i = 0; i < Width; ++i) pack[i] = weight ? pack[i] * inverse_rms * (*weight)[i] : pack[i] * inverse_rms;
  return pack;
}

/// For a model's streams, in packs of four. Returns false if the rows are too long, or too many to have an SM each.
bool try_post_norm_decode(const Step& step, const PostNormArgs& args, Plan& plan);

}  // namespace fusebench::cuda
