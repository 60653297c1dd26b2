#pragma once

#include <string>
#include <vector>

namespace fusebench {

/// If these are the arguments with which adapters/ggml/process.hpp starts fusebench: answers its requests, and exits.
void serve_ggml_if_asked(const std::vector<std::string>& arguments);

}  // namespace fusebench
