#pragma once

#include "cases/op.hpp"
#include "vulkan/interface.hpp"

namespace fusebench {

/// An operand that a step lacks reads as 0, so a slip in its name would only show as a crash or a wrong answer.
/// Throws UsageError for a name that is one of `operands` but for such a slip, and is not one of `others`.
void require_no_misspelt_operand(const vulkan::ShaderInterface& interface, const std::set<std::string>& operands,
                                 const std::set<std::string>& others);

/// Throws Refusal if the shader asks for a parameter that the op has, and this step's case leaves out.
void require_optional_parameters(const vulkan::ShaderInterface& interface, const Op& op, const Step& step);

}  // namespace fusebench
