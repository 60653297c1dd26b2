#pragma once

#include "cases/chain.hpp"

namespace fusebench {

/// The nodes that a graph without top_k_mask needs in place of `call`: 4 launches for bare picks (DSA, CSA), 24 with
/// score, blocks and extra (QSA). Throws OutsideDomain where they would not equal the op on the problem's inputs.
void add_mask_chain(const Step& call, const Problem& problem, Chain& chain);

}  // namespace fusebench
