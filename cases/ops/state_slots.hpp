// A recurrent op's cache of states, from which `ids` picks one for each sequence.
#pragma once

#include "cases/op.hpp"

namespace fusebench {

int64_t slots_of(const Params& params);
/// The same parameters without the slots that no sequence starts from, which are never read.
Params with_slots_in_use(const Params& params);
/// [snapshots, sequences, ...], of which there are no more than tokens.
TensorSpec state_out_spec(const Params& params, const Dims& one_state);

void generate_ids(const Params& params, Random random, HostTensor& ids);
/// For Op::add_default_inputs: a state of zeros, and with `has_ids` the first slots.
std::vector<std::string> add_default_states(Tensors& inputs, const Dims& shape, std::string_view form,
                                            bool has_ids = true);
void validate_ids(const Params& params, const HostTensor& ids);
std::vector<ForeignFeature> foreign_batching();

}  // namespace fusebench
