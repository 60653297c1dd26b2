#pragma once

#include "codegen/memo.hpp"
#include "codegen/source.hpp"
#include "vulkan/backend.hpp"

namespace fusebench::vulkan {

/// One device's generated shaders.
class GeneratedShaders {
 public:
  /// Throws Refusal. It compiles nothing.
  Dispatch plan(const Step& step, const Gpu& gpu);
  /// Of a shader that plan() has named; from the cache if it is there.
  Spirv compile(const std::string& shader) const;

 private:
  codegen::Memo<Dispatch> planned_;
  std::map<std::string, std::string> shader_of_source_;
  std::map<std::string, const std::string*> source_of_shader_;
};

}  // namespace fusebench::vulkan
