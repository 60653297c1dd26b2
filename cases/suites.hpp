#pragma once

#include <string>
#include <vector>

#include "cases/models.hpp"

namespace fusebench {

const std::vector<std::string>& suite_names();

/// `models` sizes the suites `models` and `full`. A case may come more than once.
std::vector<Case> suite_cases(const std::string& suite, const std::vector<Model>& models = known_models());

/// One token of one sequence, at a long context.
Params decode_size(const OpUse& use);

}  // namespace fusebench
