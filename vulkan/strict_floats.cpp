#include "vulkan/strict_floats.hpp"

#include "vulkan/spirv.hpp"

namespace fusebench::vulkan {
namespace {

constexpr uint32_t first_word(spirv::Opcode opcode, uint32_t length) { return length << 16 | opcode; }

}  // namespace

// The mode needs no extension from SPIR-V 1.4 on.
Spirv with_strict_floats(Spirv code, std::span<const uint32_t> widths) {
  if (widths.empty()) return code;
  int64_t entry = spirv::kHeaderWords;
  while ((code.at(entry) & 0xffff) != spirv::kEntryPoint) entry += code[entry] >> 16;
  const uint32_t function = code.at(entry + 2);
  const int64_t modes = entry + (code[entry] >> 16);
  for (const uint32_t width : widths) {
    code.insert(code.begin() + modes,
                {first_word(spirv::kExecutionMode, 4), function, spirv::kSignedZeroInfNanPreserve, width});
  }
  code.insert(code.begin() + spirv::kHeaderWords,
              {first_word(spirv::kCapability, 2), spirv::kCanPreserveSignedZeroInfNan});
  return code;
}

}  // namespace fusebench::vulkan
