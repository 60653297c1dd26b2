// A chain's inputs: made up, or fitted to a user's tensors.
#pragma once

#include "cases/chain_file/instance.hpp"

namespace fusebench {

void generate_inputs(const Instance& instance, const Params& params, Random random, Tensors& inputs);

/// The parameters that follow from the tensors' shapes. Where they cannot all be told apart, `stated` and then
/// `defaults` give the first of them. Throws UsageError.
Params infer_params(const ChainFile& file, const Tensors& inputs, const Params& stated, const Params& defaults);

/// Throws UsageError for an index that leaves its table, or that would have a row written twice.
void validate_indices(const Instance& instance, const Tensors& inputs);

}  // namespace fusebench
