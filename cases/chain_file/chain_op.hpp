#pragma once

#include "cases/op.hpp"
#include "cases/toml_file.hpp"

namespace fusebench {

/// The op that a chain file defines, tried at each of the file's cases. Throws LineError.
OpPointer read_chain_op(const TomlFile& file);

}  // namespace fusebench
