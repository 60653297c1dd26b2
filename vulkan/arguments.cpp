#include <fmt/format.h>

#include <bit>
#include <cstring>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "vulkan/interface.hpp"

namespace fusebench::vulkan {
namespace {

using Type = ShaderInterface::Type;

using Slot = ShaderInterface::Slot;

/// `NAME_sizeK`, `NAME_strideK`, `NAME_type` and `has_NAME`. All are 0 for an absent operand.
std::optional<int64_t> operand_property(const Step& step, const Slot& slot) {
  const std::optional<std::string> owner = slot.operand();
  if (!owner) return std::nullopt;
  const View* view = step.find(*owner);
  if (!view || slot.name.starts_with("has_")) return view != nullptr;
  if (slot.name.ends_with("_type")) return static_cast<int64_t>(view->type);
  const int axis = slot.name.back() - '0';
  if (axis < 0 || axis >= view->rank()) {
    throw Refusal(fmt::format("the shader asks for '{}', but here {} has {} axes", slot.name, *owner, view->rank()));
  }
  return slot.name.ends_with(fmt::format("_size{}", axis)) ? view->shape[axis] : view->stride[axis];
}

std::vector<std::string> offered_names(const Step& step, const Params& values) {
  std::vector<std::string> names;
  for (const auto& [name, value] : values) names.push_back(name);
  for (const auto* operands : {&step.inputs, &step.outputs}) {
    for (const auto& [name, view] : *operands) {
      names.insert(names.end(), {"has_" + name, name + "_type"});
      for (int axis = 0; axis < view.rank(); ++axis)
        names.insert(names.end(), {fmt::format("{}_size{}", name, axis), fmt::format("{}_stride{}", name, axis)});
    }
  }
  return names;
}

uint32_t word_for(const Slot& slot, const Dispatch& dispatch, const Params& values) {
  const auto refuse = [&](const std::string& why) {
    return UsageError(fmt::format("the shader {} asks for '{}'{}", dispatch.shader, slot.name, why));
  };
  if (values.has(slot.name)) {
    if (slot.type == Type::real) return std::bit_cast<uint32_t>(values.real(slot.name));
    if (const auto* whole = std::get_if<int64_t>(&values.at(slot.name))) return *whole;
    throw refuse(" as an integer, but it is a real number; declare it `float`");
  }
  if (const std::optional<int64_t> property = operand_property(dispatch.step, slot)) {
    if (slot.type == Type::integer) return *property;
    throw refuse(" as a float, but it is a whole number; declare it `uint`");
  }
  const std::optional<std::string> meant = likely_meant(slot.name, offered_names(dispatch.step, values));
  throw refuse(fmt::format(", which {} does not offer{}", dispatch.step.kernel,
                           meant ? "; did you mean '" + *meant + "'?" : ""));
}

}  // namespace

Arguments::Arguments(const ShaderInterface& interface, const Dispatch& dispatch, const Gpu& gpu) {
  const Params launch = {
      {"threads", dispatch.threads}, {"subgroup_size", gpu.subgroup_size}, {"n_groups", dispatch.groups}};
  Params values = dispatch.step.scalars.with(launch).with(dispatch.values);
  for (const auto& [name, value] : dispatch.step.scalars.with(dispatch.values)) values.set(source_name(name), value);
  std::map<std::string, int64_t> offsets = {{"memory", 0}};
  for (const auto* operands : {&dispatch.step.outputs, &dispatch.step.inputs}) {
    for (const auto& [name, view] : *operands) {
      const std::string escaped = source_name(name);
      offsets[name] = offsets[escaped] = view.offset;
      values.set(escaped + "low", view.offset & 0xffffffff);
      values.set(escaped + "high", view.offset >> 32);
    }
  }

  specialized[0] = dispatch.threads;
  for (const auto& slot : interface.specialized) specialized[slot.place] = word_for(slot, dispatch, values);
  for (const auto& slot : interface.pushed) {
    pushed.resize(std::max<size_t>(pushed.size(), slot.place + (slot.type == Type::address ? 8 : 4)));
    if (slot.type != Type::address) {
      const uint32_t word = word_for(slot, dispatch, values);
      std::memcpy(&pushed[slot.place], &word, sizeof word);
    } else if (const auto offset = offsets.find(slot.name); offset != offsets.end()) {
      addresses.push_back({slot.place, offset->second});
    }
  }
}

}  // namespace fusebench::vulkan
