#pragma once

#include <functional>
#include <string>

namespace fusebench {

/// Whether a case's name holds a match of --filter, whatever the letter case. Making it throws UsageError for a pattern
/// that is not valid, and calling it for one that takes too long.
std::function<bool(const std::string& name)> make_case_filter(const std::string& pattern);

}  // namespace fusebench
