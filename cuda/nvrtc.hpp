// NVRTC is opened at run time, so that the binary starts without it. It needs no GPU.
#pragma once

#include <string>

namespace fusebench::cuda {

/// Throws MissingCompiler, saying how to get it, unless compile() can do its work.
void require_compiler(const std::string& source, int architecture);

/// A cubin for sm_`architecture`, from the cache if it is there. Throws DeviceError with the compiler's log.
std::string compile(const std::string& source, int architecture);

}  // namespace fusebench::cuda
