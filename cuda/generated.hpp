#pragma once

#include "codegen/memo.hpp"
#include "codegen/source.hpp"
#include "cuda/driver.hpp"

namespace fusebench::cuda {

/// One device's generated kernels. Their modules stay loaded until the process ends.
class GeneratedKernels {
 public:
  explicit GeneratedKernels(int architecture) : architecture_(architecture) {}

  /// A plan with no memory only asks whether the step can run, so it compiles nothing.
  void plan(const Step& step, Plan& plan);

 private:
  struct Printed {
    codegen::Source source;
    CUfunction function = nullptr;
  };

  CUfunction load(const codegen::Kernel& kernel, const std::string& source);

  int architecture_;
  codegen::Memo<Printed> printed_;
  std::map<std::string, CUfunction> loaded_;  // by source
};

}  // namespace fusebench::cuda
