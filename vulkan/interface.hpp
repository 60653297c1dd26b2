#pragma once

#include <cstddef>
#include <span>

#include "vulkan/backend.hpp"

namespace fusebench::vulkan {

/// The most that every Vulkan device offers.
constexpr uint32_t kPushConstantBytes = 128;

/// What a shader asks for, read from its SPIR-V.
struct ShaderInterface {
  enum class Type { integer, real, address };

  struct Slot {
    std::string name;
    Type type;
    uint32_t place;  // a push constant's byte offset, or a specialisation constant's id

    /// The operand that it is the address or a property of, going by its name.
    std::optional<std::string> operand() const;
  };

  std::vector<Slot> pushed;
  std::vector<Slot> specialized;

  /// Throws UsageError for a module that the runtime cannot serve.
  explicit ShaderInterface(std::span<const uint32_t> spirv);

  std::vector<Slot> slots() const;
};

/// A dispatch's values, in the places where its shader wants them.
struct Arguments {
  struct Address {
    uint32_t place;
    int64_t offset;  // from the start of the memory
  };

  std::vector<std::byte> pushed;
  std::vector<Address> addresses;  // to be filled in once the memory is known
  std::map<uint32_t, uint32_t> specialized;

  /// Throws UsageError if the shader asks for a name that the dispatch lacks, or for the wrong type.
  Arguments(const ShaderInterface& interface, const Dispatch& dispatch, const Gpu& gpu);
};

}  // namespace fusebench::vulkan
