#include "adapters/shader_names.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {

void require_no_misspelt_operand(const vulkan::ShaderInterface& interface, const std::set<std::string>& operands,
                                 const std::set<std::string>& others) {
  const std::vector<vulkan::ShaderInterface::Slot> slots = interface.slots();
  for (const auto& slot : slots) {
    const std::optional<std::string> operand = slot.operand();
    if (!operand || operands.contains(*operand) || others.contains(*operand)) continue;
    const std::optional<std::string> meant = likely_meant(*operand, {operands.begin(), operands.end()});
    // Any short name is close to `x`.
    if (!meant || (operand->size() <= 3 && lower_case(*meant) != lower_case(*operand))) continue;
    throw UsageError(
        fmt::format("it asks for '{}', but there is no operand '{}'; did you mean '{}'?", slot.name, *operand, *meant));
  }
}

void require_optional_parameters(const vulkan::ShaderInterface& interface, const Op& op, const Step& step) {
  const std::vector<Parameter> parameters = op.parameters();
  for (const auto& slot : interface.slots()) {
    const auto found = std::ranges::find(parameters, slot.name, &Parameter::name);
    if (found != parameters.end() && found->is_whole() && !step.scalars.has(slot.name))
      throw Refusal(fmt::format("the shader asks for {}, which this case does not have", slot.name));
  }
}

}  // namespace fusebench
