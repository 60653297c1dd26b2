#pragma once

#include "adapters/ggml/backend.hpp"
#include "cuda/backend.hpp"
#include "reference/cpu/backend.hpp"
#include "vulkan/backend.hpp"

namespace fusebench {

/// What is added to the bundled backends when they are opened.
struct BackendOptions {
  cpu::Kernels cpu_kernels;
  cpu::Binders cpu_binders;
  cuda::Planners cuda_planners;
  vulkan::Options vulkan;
  ggml::Options ggml;
};

}  // namespace fusebench
