#include "cuda/launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench::cuda {
namespace {

Launch make_launch(const void* kernel, const Grid& grid, std::span<const std::byte> argument) {
  if (grid.shared_bytes > 0) {
    // The limit is the kernel's, not the launch's, so it only ever rises.
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel), "inspect a kernel");
    if (grid.shared_bytes > attributes.maxDynamicSharedSizeBytes) {
      check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, grid.shared_bytes),
            "raise a kernel's shared memory");
    }
  }
  return [kernel, grid, bytes = std::vector(argument.begin(), argument.end())](cudaStream_t stream, bool pdl) mutable {
    std::array<cudaLaunchAttribute, 2> options{};
    unsigned n_options = 0;
    if (pdl) {
      options[n_options].id = cudaLaunchAttributeProgrammaticStreamSerialization;
      options[n_options++].val.programmaticStreamSerializationAllowed = 1;
    }
    if (grid.cluster_blocks > 1) {
      options[n_options].id = cudaLaunchAttributeClusterDimension;
      options[n_options++].val.clusterDim = {static_cast<unsigned>(grid.cluster_blocks), 1, 1};
    }
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(grid.blocks);
    config.blockDim = dim3(grid.threads);
    config.dynamicSmemBytes = grid.shared_bytes;
    config.stream = stream;
    config.attrs = options.data();
    config.numAttrs = n_options;
    void* arguments = bytes.data();
    check(cudaLaunchKernelExC(&config, kernel, &arguments), "launch a kernel");
  };
}

}  // namespace

void check(cudaError_t status, std::string_view action) {
  if (status != cudaSuccess)
    throw DeviceError(fmt::format("CUDA could not {}: {}", action, cudaGetErrorString(status)));
}

void require_launchable(int64_t blocks) {
  if (blocks > std::numeric_limits<int32_t>::max())
    throw Refusal(fmt::format("needs {} blocks, and a launch may have 2^31 - 1", blocks));
}

Gpu Gpu::capped(const Caps& caps) const {
  return {.multiprocessors = std::min(multiprocessors, caps.multiprocessors),
          .architecture = std::min(architecture, caps.architecture),
          .max_shared_bytes = std::min(max_shared_bytes, caps.shared_bytes),
          .l2_bytes = std::min(l2_bytes, caps.l2_bytes),
          .has_wgmma = has_wgmma && (caps.architecture == architecture || caps.architecture == Caps::kNone)};
}

void Plan::add(const void* kernel, const Grid& grid, std::span<const std::byte> argument) {
  require_launchable(grid.blocks);
  if (grid.shared_bytes > gpu.max_shared_bytes) {
    throw Refusal(fmt::format("needs {} of shared memory, and a block may have {}", format_bytes(grid.shared_bytes),
                              format_bytes(gpu.max_shared_bytes)));
  }
  if (base != nullptr) launches.push_back(make_launch(kernel, grid, argument));
  grids.push_back(grid);
}

}  // namespace fusebench::cuda
