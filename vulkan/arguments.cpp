#include <fmt/format.h>

#include <bit>
#include <cstring>

#include "core/errors.hpp"
#include "vulkan/interface.hpp"

namespace fusebench::vulkan {
namespace {

using Type = ShaderInterface::Type;

const View* operand(const Step& step, std::string_view name) { return step.find(name == "out_" ? "out" : name); }

/// `NAME_sizeK`, `NAME_strideK`, `NAME_type` and `has_NAME`. All are 0 for an absent operand.
std::optional<int64_t> operand_property(const Step& step, std::string_view name) {
  if (name.starts_with("has_")) return operand(step, name.substr(4)) != nullptr;
  const size_t cut = name.rfind('_');
  if (cut == std::string_view::npos) return std::nullopt;
  const View* view = operand(step, name.substr(0, cut));
  const std::string_view property = name.substr(cut + 1);
  if (property == "type") return view ? static_cast<int64_t>(view->type) : 0;

  const std::string_view kind = property.substr(0, property.size() - 1);
  if (kind != "size" && kind != "stride") return std::nullopt;
  if (!view) return 0;
  const int axis = property.back() - '0';
  if (axis < 0 || axis >= view->rank()) return std::nullopt;
  return kind == "size" ? view->shape[axis] : view->stride[axis];
}

uint32_t word_for(const ShaderInterface::Slot& slot, const Dispatch& dispatch, const Params& values) {
  if (values.has(slot.name)) {
    return slot.type == Type::real ? std::bit_cast<uint32_t>(values.real(slot.name)) : values.integer(slot.name);
  }
  const std::optional<int64_t> property = operand_property(dispatch.step, slot.name);
  if (property && slot.type == Type::integer) return *property;
  throw Refusal(fmt::format("the shader {} asks for '{}', which {} does not offer", dispatch.shader, slot.name,
                            dispatch.step.kernel));
}

}  // namespace

Arguments::Arguments(const ShaderInterface& interface, const Dispatch& dispatch, const Gpu& gpu) {
  const Params launch = {
      {"threads", dispatch.threads}, {"subgroup_size", gpu.subgroup_size}, {"n_groups", dispatch.groups}};
  const Params values = launch.with(dispatch.step.scalars).with(dispatch.values);

  specialized[0] = dispatch.threads;
  for (const auto& slot : interface.specialized) specialized[slot.place] = word_for(slot, dispatch, values);
  for (const auto& slot : interface.pushed) {
    pushed.resize(std::max<size_t>(pushed.size(), slot.place + (slot.type == Type::address ? 8 : 4)));
    if (slot.type != Type::address) {
      const uint32_t word = word_for(slot, dispatch, values);
      std::memcpy(&pushed[slot.place], &word, sizeof word);
    } else if (const View* view = operand(dispatch.step, slot.name)) {
      addresses.push_back({slot.place, view->offset});
    }
  }
}

}  // namespace fusebench::vulkan
