#pragma once

#include <string>
#include <vector>

#include "cases/models.hpp"

namespace fusebench {

const std::vector<std::string>& suite_names();

/// `models` sizes the suites `models`, `sweep` and `full`. A case may come more than once. No `ops` means all.
std::vector<Case> suite_cases(const std::string& suite, const std::vector<Model>& models = known_models(),
                              const std::vector<std::string>& ops = {});

/// One token of one sequence, at a long context.
Params decode_size(const OpUse& use);

}  // namespace fusebench
