#pragma once

#include <string>

#include "bench/report/merge.hpp"
#include "bench/report/overview.hpp"

namespace fusebench {

/// The savings, failures, support and sources; unless `summary_only`, also every case and row, in closed sections.
std::string markdown_report(const Merged& merged, const Overview& overview, bool summary_only);

/// One page that needs no network.
std::string html_report(const Merged& merged, const Overview& overview);

/// The headline's speed-ups as one chart. Throws UsageError if there are none.
std::string svg_chart(const Overview& overview);

}  // namespace fusebench
