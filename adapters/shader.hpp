#pragma once

#include <string>
#include <string_view>

#include "cases/op.hpp"
#include "vulkan/backend.hpp"

namespace fusebench {

/// A user's shader: a variant of one op, in which it runs in place of a bundled kernel.
struct UserShader {
  const Op* op;
  Variant variant;
  std::string name;  // under which the Vulkan backend must know the shader, and its planner
  vulkan::Spirv spirv;
  vulkan::Planner planner;
};

/// From `KERNEL=FILE`, where KERNEL may also be one of a kernel's several bundled shaders. Throws UsageError.
UserShader load_user_shader(std::string_view argument);

}  // namespace fusebench
