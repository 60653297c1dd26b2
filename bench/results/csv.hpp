#pragma once

#include <string>
#include <vector>

#include "bench/results/row.hpp"

namespace fusebench {

/// A column for each field of Row, whatever the rows hold. Text that a spreadsheet would run gets a leading apostrophe.
std::string to_csv(const std::vector<Row>& rows);

}  // namespace fusebench
