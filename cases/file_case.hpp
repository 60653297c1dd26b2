#pragma once

#include <string>
#include <vector>

#include "cases/problem.hpp"
#include "cases/tensor_file.hpp"

namespace fusebench {

/// The case that a user's tensors make. `settings` win over the file's metadata, but not over its shapes.
/// What was converted or ignored is appended to `notes`. Throws UsageError for tensors that do not fit the op.
/// `declared` stands in for the metadata's `precision`.
Case case_from_file(TensorFile file, const Op& op, const std::string& model, const Params& settings,
                    std::vector<std::string>& notes, std::optional<Numerics> declared = {});

/// Whether any op could take a tensor of this name, as an input or as an answer.
bool is_op_tensor(const std::string& name);

/// A file that case_from_file turns back into the same inputs, parameters and layout.
TensorFile file_from_problem(const Problem& problem);

}  // namespace fusebench
