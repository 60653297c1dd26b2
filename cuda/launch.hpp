#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "core/step.hpp"

namespace fusebench::cuda {

/// Throws DeviceError unless the call succeeded.
void check(cudaError_t status, std::string_view action);

/// What kernels may tune themselves by.
struct Gpu {
  int multiprocessors = 0;
  int architecture = 0;  // of the code that runs, which may be older than the chip: 90 is sm_90
  int64_t max_shared_bytes = 0;
  int64_t l2_bytes = 0;
};

struct Grid {
  int64_t blocks = 1;
  int64_t threads = 1;
  int64_t shared_bytes = 0;
};

/// Work with every decision already made, so that eager timing pays for the launch alone.
using Launch = std::function<void(cudaStream_t stream, bool pdl)>;

/// Copies the kernel's one argument.
Launch make_launch(const void* kernel, Grid grid, const void* argument, size_t argument_bytes);

/// What a kernel's host side writes to: it chooses code and a grid for a step.
struct Plan {
  const Gpu& gpu;
  std::byte* base;  // the address of offset 0
  std::vector<Launch> launches = {};
  bool has_outside_code = false;  // a launch is a plug-in's, and may do anything

  template <class Args>
  void launch(void (*kernel)(Args), Grid grid, const Args& args) {
    launches.push_back(make_launch(reinterpret_cast<const void*>(kernel), grid, &args, sizeof args));
  }
};

/// Throws Refusal for a step that it cannot run.
using Planner = std::function<void(const Step& step, Plan& plan)>;

}  // namespace fusebench::cuda
