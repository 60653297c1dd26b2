#pragma once

#include <string>
#include <vector>

#include "core/caps.hpp"

namespace fusebench {

/// Each word is a card of cards.toml or a limit such as `shared_kib=99`, and a later one wins. Throws UsageError.
Caps parse_caps(const std::vector<std::string>& words);

}  // namespace fusebench
