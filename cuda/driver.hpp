#pragma once

#include <cuda.h>

#include "cuda/launch.hpp"

namespace fusebench::cuda {

/// Through the runtime, so that the binary need not link to the driver.
template <class Function>
Function* driver_function(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault), "find a driver call");
#else
  check(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault), "find a driver call");
#endif
  return reinterpret_cast<Function*>(function);
}
#define FUSEBENCH_DRIVER(name) driver_function<decltype(name)>(#name)

}  // namespace fusebench::cuda
