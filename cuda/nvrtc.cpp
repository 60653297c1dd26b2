#include "cuda/nvrtc.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <nvrtc.h>

#include <memory>

#include "codegen/compile_cache.hpp"
#include "core/errors.hpp"

namespace fusebench::cuda {
namespace {

const std::string kLibrary = fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000);

template <class Function>
Function* find_function(const char* name) {
  static void* const library = [] {
    void* by_name = dlopen(kLibrary.c_str(), RTLD_NOW | RTLD_LOCAL);
    return by_name ? by_name : dlopen(FUSEBENCH_NVRTC_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  }();
  if (!library) {
    throw MissingCompiler(
        fmt::format("a generated kernel needs NVRTC; put the CUDA Toolkit's {} on LD_LIBRARY_PATH", kLibrary));
  }
  return reinterpret_cast<Function*>(dlsym(library, name));
}
#define FUSEBENCH_NVRTC(name) find_function<decltype(name)>(#name)

codegen::CacheEntry entry_for(const std::string& source, int architecture) {
  return {fmt::format("sm_{}", architecture), source};
}

/// NVRTC hands over each of its results in two calls.
std::string fetch(nvrtcProgram program, nvrtcResult (*size_of)(nvrtcProgram, size_t*),
                  nvrtcResult (*get)(nvrtcProgram, char*)) {
  size_t size = 0;
  size_of(program, &size);
  std::string bytes(size, '\0');
  get(program, bytes.data());
  return bytes;
}

}  // namespace

void require_compiler(const std::string& source, int architecture) {
  if (!entry_for(source, architecture).read()) FUSEBENCH_NVRTC(nvrtcCreateProgram);
}

std::string compile(const std::string& source, int architecture) {
  const codegen::CacheEntry entry = entry_for(source, architecture);
  if (std::optional<std::string> cached = entry.read()) return std::move(*cached);

  nvrtcProgram program = nullptr;
  FUSEBENCH_NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "generated.cu", 0, nullptr, nullptr);
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program,
                                                                            FUSEBENCH_NVRTC(nvrtcDestroyProgram));
  const std::string target = fmt::format("--gpu-architecture=sm_{}", architecture);
  const char* const options[] = {target.c_str()};
  if (FUSEBENCH_NVRTC(nvrtcCompileProgram)(program, 1, options) != NVRTC_SUCCESS) {
    const std::string log =
        fetch(program, FUSEBENCH_NVRTC(nvrtcGetProgramLogSize), FUSEBENCH_NVRTC(nvrtcGetProgramLog));
    throw DeviceError(fmt::format("NVRTC could not compile a generated kernel: {}", log.c_str()));
  }
  std::string cubin = fetch(program, FUSEBENCH_NVRTC(nvrtcGetCUBINSize), FUSEBENCH_NVRTC(nvrtcGetCUBIN));
  entry.write(cubin);
  return cubin;
}

}  // namespace fusebench::cuda
