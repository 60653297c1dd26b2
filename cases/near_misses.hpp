// Cases on which a fusion must not fire, or must still be right.
#pragma once

#include "cases/case.hpp"

namespace fusebench {

/// The op as it is, with each input strided, and with each edit of its chain: for one token, and for several.
std::vector<Case> near_miss_cases(const Op& op);

/// The variants that stand for ggml's graph, and each again under ggml's own allocator.
std::vector<Variant> near_miss_variants(const Op& op);

}  // namespace fusebench
