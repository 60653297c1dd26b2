#pragma once

#include <string_view>

namespace fusebench {

/// Writes to standard output at once. Throws ClosedPipe if the reader has gone, and UsageError for any other failure.
void print(std::string_view text);
/// A line on standard error, after "fusebench: ". There is nowhere to report its own failure.
void warn(std::string_view text);

}  // namespace fusebench
