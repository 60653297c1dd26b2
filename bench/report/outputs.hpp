#pragma once

#include <string>
#include <vector>

namespace fusebench {

struct OutputPath {
  std::string option;
  std::string path;  // empty where the option was not given
};

/// Throws UsageError if an output cannot be written, or would replace an input, another output or saved results.
void require_safe_outputs(const std::vector<OutputPath>& outputs, const std::vector<std::string>& inputs);

}  // namespace fusebench
