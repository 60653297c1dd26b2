#include "cuda/launch.hpp"

#include <fmt/format.h>

#include <limits>

#include "core/errors.hpp"

namespace fusebench::cuda {

void check(cudaError_t status, std::string_view action) {
  if (status != cudaSuccess)
    throw DeviceError(fmt::format("CUDA could not {}: {}", action, cudaGetErrorString(status)));
}

Launch make_launch(const void* kernel, Grid grid, const void* argument, size_t argument_bytes) {
  if (grid.blocks > std::numeric_limits<int32_t>::max()) {
    throw Refusal(fmt::format("needs {} blocks, and a launch may have 2^31 - 1", grid.blocks));
  }
  if (grid.shared_bytes > 0) {
    // The limit is the kernel's, not the launch's, so it only ever rises.
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel), "inspect a kernel");
    if (grid.shared_bytes > attributes.maxDynamicSharedSizeBytes) {
      check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, grid.shared_bytes),
            "raise a kernel's shared memory");
    }
  }
  const auto* first = static_cast<const std::byte*>(argument);
  return [kernel, grid, bytes = std::vector(first, first + argument_bytes)](cudaStream_t stream, bool pdl) mutable {
    cudaLaunchAttribute early_start{};
    early_start.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early_start.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(grid.blocks);
    config.blockDim = dim3(grid.threads);
    config.dynamicSmemBytes = grid.shared_bytes;
    config.stream = stream;
    config.attrs = &early_start;
    config.numAttrs = pdl ? 1 : 0;
    void* arguments = bytes.data();
    check(cudaLaunchKernelExC(&config, kernel, &arguments), "launch a kernel");
  };
}

}  // namespace fusebench::cuda
