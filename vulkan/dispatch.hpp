#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "core/caps.hpp"
#include "core/registry.hpp"
#include "core/step.hpp"

namespace fusebench::vulkan {

/// All that planners may know of a device.
struct Gpu {
  int64_t subgroup_size = 0;  // every pipeline runs at exactly this size
  int64_t max_threads = 0;
  int64_t max_shared_bytes = 0;
  int64_t multiprocessors = 0;  // a guess where the driver does not tell
  /// lavapipe silently ends an invocation's loops after this many iterations in all.
  int64_t loop_budget = 0;
  /// Of the square cooperative matrices that f16_split.glsl can use; 0 if the device or the build has none.
  int64_t matrix_side = 0;

  Gpu capped(const Caps& caps) const {
    return {.subgroup_size = subgroup_size,
            .max_threads = std::min(max_threads, caps.threads / subgroup_size * subgroup_size),
            .max_shared_bytes = std::min(max_shared_bytes, caps.shared_bytes),
            .multiprocessors = std::min(multiprocessors, caps.multiprocessors),
            .loop_budget = loop_budget,
            .matrix_side = matrix_side};
  }
};

/// One run of a shader. Its push constants and specialisation constants are filled in by name, from:
///   an operand's name                  its address, 0 if absent
///   NAME_                              the same as NAME, for a name that GLSL reserves: see source_name()
///   memory; NAME_low, NAME_high        one address, and each operand's offset from it in bytes
///   NAME_sizeK, NAME_strideK           its size and its stride in elements along axis K
///   has_NAME, NAME_type                whether it is present; its DType
///   a scalar of the step or `values`   that number
///   threads, subgroup_size, n_groups   the launch itself
struct Dispatch {
  std::string shader;  // a file of shaders/, without `.comp`
  Step step;
  int64_t groups = 1;  // folded into two axes where one cannot hold them: see group_index() in common.glsl
  int64_t threads = 1;
  Params values = {};
  int64_t loop_iterations = 0;  // an upper estimate for one invocation
  std::string path = {};        // which of the shader's forms this is, where it has several
};

using Dispatches = std::vector<Dispatch>;

/// A kernel's host side, which it registers under its name: it chooses shaders and grids for a step, or throws Refusal.
using Planner = std::function<Dispatches(const Step& step, const Gpu& gpu)>;

}  // namespace fusebench::vulkan
