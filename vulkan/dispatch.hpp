#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/step.hpp"

namespace fusebench::vulkan {

/// What shaders may be tuned by.
struct Gpu {
  int64_t subgroup_size = 0;  // every pipeline runs at exactly this size
  int64_t max_threads = 0;
  int64_t max_shared_bytes = 0;
  int64_t multiprocessors = 0;  // a guess where the driver does not tell
  /// lavapipe silently ends an invocation's loops after this many iterations in all.
  int64_t loop_budget = 0;
};

/// One run of a shader. Its push constants and specialisation constants are filled in by name, from:
///   an operand's name                  its address, 0 if absent (`out_` for `out`, which GLSL reserves)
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
};

/// A kernel's host side: it chooses shaders and grids for a step, or throws Refusal.
using Planner = std::function<std::vector<Dispatch>(const Step& step, const Gpu& gpu)>;

}  // namespace fusebench::vulkan
