#pragma once

#include "include/fusebench/plugin.h"

#ifdef __CUDACC__
#define FUSEBENCH_ANYWHERE __host__ __device__
#else
#define FUSEBENCH_ANYWHERE
#endif

namespace fusebench {

/// An f32 operand of a plug-in's call. `data` is null if the call has none of that name.
struct PluginTensor : fusebench_tensor {
  PluginTensor(const fusebench_call* call, const char* wanted)
      : fusebench_tensor(fusebench_find_tensor(call, wanted) ? *fusebench_find_tensor(call, wanted)
                                                             : fusebench_tensor{}) {}

  FUSEBENCH_ANYWHERE float& operator()(int64_t i, int64_t j = 0, int64_t k = 0, int64_t l = 0, int64_t m = 0) const {
    return static_cast<float*>(data)[i * stride[0] + j * stride[1] + k * stride[2] + l * stride[3] + m * stride[4]];
  }
};

}  // namespace fusebench
