// What a shader's `shared` variables take, read from its SPIR-V, so that the planners' own sums are not trusted.
#pragma once

#include <algorithm>
#include <map>
#include <spirv-tools/optimizer.hpp>
#include <spirv/unified1/spirv.hpp>
#include <stdexcept>

#include "vulkan/backend.hpp"
#include "vulkan/spirv.hpp"

namespace fusebench::vulkan {

class SharedMemory {
 public:
  /// Keeps the declarations and `main`'s empty shell, since folding the rest would take most of the time.
  explicit SharedMemory(const Spirv& spirv) : declarations_(spirv.begin(), spirv.begin() + spirv::kHeaderWords) {
    for (const auto& [opcode, words] : instructions_of(spirv)) {
      if (opcode == spv::OpVariable && words[3] == spv::StorageClassWorkgroup) has_any_ = true;
      const bool is_kept = opcode == spv::OpDecorate ? words[2] == spv::DecorationSpecId
                                                     : opcode != spv::OpName && opcode != spv::OpMemberName;
      if (opcode == kTypeCooperativeMatrix) {
        // Older SPIRV-Tools do not know this type. A struct of one element has constants of the same form.
        declarations_.insert(declarations_.end(), {3U << 16 | spv::OpTypeStruct, words[1], words[2]});
        continue;
      }
      if (opcode == spv::OpCapability && words[1] == kCooperativeMatrixCapability) {
        has_matrices_ = true;
        continue;
      }
      if (is_kept) declarations_.insert(declarations_.end(), words.begin(), words.end());
      if (opcode == spv::OpLabel) break;
    }
    declarations_.insert(declarations_.end(), {1U << 16 | spv::OpReturn, 1U << 16 | spv::OpFunctionEnd});
  }

  /// With these specialisation constants, by id.
  int64_t bytes(const std::map<uint32_t, uint32_t>& constants) {
    if (!has_any_) return 0;
    const auto [known, is_new] = known_.try_emplace(constants);
    if (is_new) known->second = sum_variables(specialized(constants));
    return known->second;
  }

  bool has_matrices() const { return has_matrices_; }

 private:
  static constexpr uint32_t kTypeCooperativeMatrix = 4456, kCooperativeMatrixCapability = 6022;

  static std::vector<std::pair<uint32_t, std::span<const uint32_t>>> instructions_of(std::span<const uint32_t> spirv) {
    std::vector<std::pair<uint32_t, std::span<const uint32_t>>> all;
    for (spirv = spirv.subspan(spirv::kHeaderWords); !spirv.empty(); spirv = spirv.subspan(spirv[0] >> 16))
      all.emplace_back(spirv[0] & 0xffff, spirv.first(spirv[0] >> 16));
    return all;
  }

  Spirv specialized(const std::map<uint32_t, uint32_t>& constants) const {
    std::unordered_map<uint32_t, std::vector<uint32_t>> values;
    for (const auto& [id, word] : constants) values[id] = {word};
    spvtools::Optimizer optimizer(SPV_ENV_VULKAN_1_2);
    optimizer.RegisterPass(spvtools::CreateSetSpecConstantDefaultValuePass(values))
        .RegisterPass(spvtools::CreateFreezeSpecConstantValuePass())
        .RegisterPass(spvtools::CreateFoldSpecConstantOpAndCompositePass());
    spvtools::OptimizerOptions options;
    options.set_run_validator(false);
    Spirv folded;
    if (!optimizer.Run(declarations_.data(), declarations_.size(), &folded, options))
      throw std::runtime_error("the constants did not fold");
    return folded;
  }

  static int64_t sum_variables(const Spirv& spirv) {
    std::map<uint32_t, int64_t> sizes, values;  // a pointer has its pointee's size
    int64_t total = 0;
    for (const auto& [opcode, words] : instructions_of(spirv)) {
      if (opcode == spv::OpConstant) values[words[2]] = words[3];
      if (opcode == spv::OpTypeBool) sizes[words[1]] = 4;
      if (opcode == spv::OpTypeInt || opcode == spv::OpTypeFloat) sizes[words[1]] = words[2] / 8;
      if (opcode == spv::OpTypeVector) sizes[words[1]] = sizes[words[2]] * words[3];
      if (opcode == spv::OpTypeArray) sizes[words[1]] = sizes[words[2]] * values.at(words[3]);
      if (opcode == spv::OpTypePointer) sizes[words[1]] = sizes[words[3]];
      for (size_t member = 2; opcode == spv::OpTypeStruct && member < words.size(); ++member)
        sizes[words[1]] += sizes[words[member]];
      if (opcode == spv::OpVariable && words[3] == spv::StorageClassWorkgroup) total += sizes[words[1]];
    }
    return total;
  }

  Spirv declarations_;
  bool has_any_ = false;
  bool has_matrices_ = false;
  std::map<std::map<uint32_t, uint32_t>, int64_t> known_;
};

}  // namespace fusebench::vulkan
