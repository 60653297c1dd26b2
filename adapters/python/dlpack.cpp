#include <dlpack/dlpack.h>

#include <vector>

#include "core/view.hpp"

namespace {

struct Description {
  fusebench::Dims shape, stride;
  DLManagedTensor managed{};
};

}  // namespace

/// For python/fusebench/_tensors.py. The consumer owns the description, and fusebench the memory.
extern "C" DLManagedTensor* fusebench_dlpack(void* data, DLDeviceType device_type, int device, bool is_float, int bits,
                                             int rank, const int64_t* shape, const int64_t* stride) {
  auto* owned = new Description{{shape, shape + rank}, {stride, stride + rank}};
  const DLDataType type = {static_cast<uint8_t>(is_float ? kDLFloat : kDLInt), static_cast<uint8_t>(bits), 1};
  owned->managed = {{data, {device_type, device}, rank, type, owned->shape.data(), owned->stride.data(), 0},
                    owned,
                    [](DLManagedTensor* self) { delete static_cast<Description*>(self->manager_ctx); }};
  return &owned->managed;
}
