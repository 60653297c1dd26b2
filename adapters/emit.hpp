// A generated kernel as files to start from: a plug-in, and a shader for --shader.
#pragma once

#include <filesystem>

#include "cases/case.hpp"

namespace fusebench {

/// Writes OP.cu and OP.comp for this case's sizes, and for any number of tokens where one source serves them all.
/// `selection` is the flags that choose the op again. False if the op is not one generated kernel.
/// Throws UsageError rather than overwrite a file that has been edited.
bool emit(const Case& source, const std::filesystem::path& folder, const std::string& selection);

}  // namespace fusebench
