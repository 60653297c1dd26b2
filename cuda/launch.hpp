#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/caps.hpp"
#include "core/registry.hpp"
#include "core/step.hpp"

namespace fusebench::cuda {

/// Throws DeviceError unless the call succeeded.
void check(cudaError_t status, std::string_view action);

/// Throws Refusal for more blocks than one launch may have.
void require_launchable(int64_t blocks);

/// All that planners may know of a device.
struct Gpu {
  int64_t multiprocessors = 0;
  int64_t architecture = 0;  // of the code that runs, which may be older than the chip: 90 is sm_90
  int64_t max_shared_bytes = 0;
  int64_t l2_bytes = 0;
  bool has_wgmma = false;  // Hopper's alone: later chips dropped it

  Gpu capped(const Caps& caps) const;
};

struct Grid {
  int64_t blocks = 1;
  int64_t threads = 1;
  int64_t shared_bytes = 0;
  std::string path = {};       // which of a kernel's forms this is, where it has several
  int64_t cluster_blocks = 1;  // more needs sm_90, and must divide `blocks`
};

/// Work with every decision already made, so that eager timing pays for the launch alone.
using Launch = std::function<void(cudaStream_t stream, bool pdl)>;

/// Outside code compiles and tunes itself in its first calls at a size, and may then still do what no graph can hold.
struct Rehearsal {
  bool is_done = false;
  std::optional<std::string> graph_obstacle = {};
};

/// What a kernel's host side writes to: it chooses code and a grid for a step.
struct Plan {
  Gpu gpu;
  std::byte* base;               // the address of offset 0; a plan without one makes no launches, and needs no driver
  std::vector<Grid> grids = {};  // of our own kernels
  std::vector<Launch> launches = {};
  bool has_user_code = false;                   // a launch is a plug-in's, and may do anything
  std::vector<Launch> before = {}, after = {};  // untimed, around all the repeats
  std::shared_ptr<Rehearsal> rehearsal = {};

  template <class Args>
  void launch(void (*kernel)(Args), const Grid& grid, const Args& args) {
    add(reinterpret_cast<const void*>(kernel), grid, std::as_bytes(std::span(&args, 1)));
  }

  /// Copies the kernel's one argument. Throws Refusal for a grid that the GPU cannot hold.
  void add(const void* kernel, const Grid& grid, std::span<const std::byte> argument);
};

/// The architecture that the code for the current device was compiled for; throws DeviceError if there is none.
int compiled_architecture();

/// A kernel's host side, which it registers under its name. Throws Refusal for a step that it cannot run.
using Planner = std::function<void(const Step& step, Plan& plan)>;

}  // namespace fusebench::cuda
