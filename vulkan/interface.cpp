// Just enough SPIR-V to find the names, types and places of constants.
#include "vulkan/interface.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "core/errors.hpp"
#include "vulkan/spirv.hpp"

namespace fusebench::vulkan {
namespace {

using Words = std::vector<uint32_t>;
using Type = ShaderInterface::Type;

struct Id {
  std::string name;
  std::optional<Type> scalar;
  std::optional<uint32_t> spec_id;
  uint32_t refers_to = 0;  // a constant's type, or a pointer's pointee
  Words members;
  std::map<uint32_t, std::string> member_names;
  std::map<uint32_t, uint32_t> member_offsets;
};

struct Module {
  std::map<uint32_t, Id> ids;
  uint32_t push_pointer = 0;

  /// `words` are an instruction's operands, padded with zeros.
  void read(uint32_t opcode, const Words& words, size_t count) {
    const auto text = [&](size_t first) { return std::string(reinterpret_cast<const char*>(&words[first])); };
    Id& id = ids[words[0]];
    if (opcode == spirv::kName) id.name = text(1);
    if (opcode == spirv::kMemberName) id.member_names[words[1]] = text(2);
    if (opcode == spirv::kTypeBool || (opcode == spirv::kTypeInt && words[1] == 32)) id.scalar = Type::integer;
    if (opcode == spirv::kTypeFloat && words[1] == 32) id.scalar = Type::real;
    if (opcode == spirv::kTypeInt && words[1] == 64) id.scalar = Type::address;
    if (opcode == spirv::kTypePointer) id.refers_to = words[2];
    if ((opcode == spirv::kTypePointer || opcode == spirv::kTypeForwardPointer) &&
        words[1] == spirv::kPhysicalStorageBuffer)
      id.scalar = Type::address;
    if (opcode == spirv::kTypeStruct && count > 0) id.members.assign(words.begin() + 1, words.begin() + count);
    if (opcode >= spirv::kSpecConstantTrue && opcode <= spirv::kSpecConstant) ids[words[1]].refers_to = words[0];
    if (opcode == spirv::kVariable && words[2] == spirv::kPushConstant) push_pointer = words[0];
    if (opcode == spirv::kMemberDecorate && words[2] == spirv::kOffset) id.member_offsets[words[1]] = words[3];
    if (opcode == spirv::kDecorate && words[1] == spirv::kSpecId) id.spec_id = words[2];
    if (opcode == spirv::kDecorate && words[1] == spirv::kDescriptorSet) {
      throw UsageError(
          "the shader declares a descriptor binding; take tensors by address in the push constants instead");
    }
  }
};

Module parse(std::span<const uint32_t> spirv) {
  if (spirv.size() <= spirv::kHeaderWords || spirv[0] != spirv::kMagic)
    throw UsageError("this is not SPIR-V; compile it with glslc");
  Module parsed;
  for (spirv = spirv.subspan(spirv::kHeaderWords); !spirv.empty(); spirv = spirv.subspan(spirv[0] >> 16)) {
    const size_t length = spirv[0] >> 16;
    if (length == 0 || length > spirv.size()) throw UsageError("the SPIR-V is truncated; compile it again");
    Words operands(spirv.begin() + 1, spirv.begin() + length);
    operands.resize(operands.size() + 4);
    parsed.read(spirv[0] & 0xffff, operands, length - 1);
  }
  return parsed;
}

ShaderInterface::Slot slot(const std::string& name, std::optional<Type> type, uint32_t place) {
  if (name.empty()) throw UsageError("the shader's constants have no names; compile it without -O, or with -g");
  if (!type) throw UsageError(fmt::format("the constant '{}' must be a 32-bit number or a 64-bit address", name));
  return {name, *type, place};
}

}  // namespace

ShaderInterface::ShaderInterface(std::span<const uint32_t> spirv) {
  Module parsed = parse(spirv);
  auto& ids = parsed.ids;
  for (const auto& [number, id] : ids) {
    // Id 0 is the workgroup's size, which has no name and is always set.
    if (id.spec_id.value_or(0) != 0) specialized.push_back(slot(id.name, ids[id.refers_to].scalar, *id.spec_id));
  }
  if (parsed.push_pointer == 0) return;
  Id& block = ids[ids[parsed.push_pointer].refers_to];
  for (uint32_t member = 0; member < block.members.size(); ++member) {
    const Slot& added = pushed.emplace_back(
        slot(block.member_names[member], ids[block.members[member]].scalar, block.member_offsets[member]));
    if (added.place > kPushConstantBytes - (added.type == Type::address ? 8 : 4)) {
      throw UsageError(fmt::format("the push constant '{}' lies past {} bytes; specialise some instead", added.name,
                                   kPushConstantBytes));
    }
  }
}

std::optional<std::string> ShaderInterface::Slot::operand() const {
  const size_t cut = name.rfind('_');
  const std::string property = cut == std::string::npos ? "" : name.substr(cut + 1);
  const std::string numbered = property.substr(0, property.size() - 1);
  const bool is_property = property == "type" || numbered == "size" || numbered == "stride";
  if (type != Type::address && !name.starts_with("has_") && !is_property) return std::nullopt;
  const std::string owner = type == Type::address ? name : is_property ? name.substr(0, cut) : name.substr(4);
  return owner == "out_" ? "out" : owner;
}

std::vector<ShaderInterface::Slot> ShaderInterface::slots() const {
  std::vector<Slot> all = pushed;
  all.insert(all.end(), specialized.begin(), specialized.end());
  return all;
}

}  // namespace fusebench::vulkan
