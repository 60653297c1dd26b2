// A generated kernel quotes the definitions that it needs, so that it stands alone and stays short.
#pragma once

#include "codegen/kernel.hpp"

namespace fusebench::codegen {

struct Language {
  std::string prelude;             // an embedded file, with one definition in each paragraph
  std::string qualifier;           // what starts a function
  std::set<std::string> builtins;  // functions that take a vec4 as they are
};

/// What `body` needs of the language's prelude and of activations.inc, and overloads for packs.
std::string prelude_for(const Kernel& kernel, const std::string& body, const Language& language);

}  // namespace fusebench::codegen
