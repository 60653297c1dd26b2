// glslc, as a program that is looked for at run time.
#pragma once

#include <filesystem>

#include "vulkan/backend.hpp"

namespace fusebench::vulkan {

bool has_glslc();

/// Throws UsageError, with the compiler's messages. `includes` may be empty.
std::string compile_file(const std::filesystem::path& path, const std::filesystem::path& includes);

/// Throws UsageError for anything but a whole module.
Spirv spirv_from(std::string_view bytes);
bool is_spirv(std::string_view bytes);

}  // namespace fusebench::vulkan
