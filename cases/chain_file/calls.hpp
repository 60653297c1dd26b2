#pragma once

#include "cases/chain_file/arguments.hpp"
#include "cases/chain_file/builder.hpp"

namespace fusebench {

/// Throws UsageError, with the nearest name, unless a chain may call this.
void require_known_call(const std::string& name);

/// Adds the call to the graph, and returns its results. Throws UsageError.
std::vector<Ref> add_call(Arguments& arguments, GraphBuilder& builder);

}  // namespace fusebench
