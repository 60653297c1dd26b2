#pragma once

#include <string>
#include <vector>

#include "cases/problem.hpp"
#include "cases/tensor_file.hpp"

namespace fusebench {

/// The case that a user's tensors make. `settings` win over the file's metadata, but not over its shapes.
/// What was converted or ignored is appended to `notes`. Throws UsageError for tensors that do not fit the op.
Case case_from_file(TensorFile file, const Op& op, const std::string& model, const Params& settings,
                    std::vector<std::string>& notes);

/// A file that case_from_file turns back into the same inputs, parameters and layout.
TensorFile file_from_problem(const Problem& problem);

}  // namespace fusebench
