// The numbers of the SPIR-V specification that the runtime reads or writes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fusebench::vulkan::spirv {

constexpr uint32_t kMagic = 0x07230203;
constexpr size_t kHeaderWords = 5;

enum Opcode : uint32_t {
  kName = 5,
  kMemberName = 6,
  kEntryPoint = 15,
  kExecutionMode = 16,
  kCapability = 17,
  kTypeBool = 20,
  kTypeInt = 21,
  kTypeFloat = 22,
  kTypeStruct = 30,
  kTypePointer = 32,
  kTypeForwardPointer = 39,
  kSpecConstantTrue = 48,
  kSpecConstantFalse = 49,
  kSpecConstant = 50,
  kVariable = 59,
  kDecorate = 71,
  kMemberDecorate = 72,
};
enum Decoration : uint32_t { kSpecId = 1, kDescriptorSet = 34, kOffset = 35 };
enum StorageClass : uint32_t { kPushConstant = 9, kPhysicalStorageBuffer = 5349 };
enum ExecutionMode : uint32_t { kSignedZeroInfNanPreserve = 4461 };
enum Capability : uint32_t { kCanPreserveSignedZeroInfNan = 4466 };

}  // namespace fusebench::vulkan::spirv
