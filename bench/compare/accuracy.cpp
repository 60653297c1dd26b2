#include "bench/compare/accuracy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/numerics.hpp"

namespace fusebench {
namespace {

/// An RMS error thirty times as large. Reordering sums, or splitting operands for tensor cores, stays well under it.
constexpr double kMostNmseGrowth = 1e3;
/// On other inputs, a case of a few elements varies far more.
constexpr double kMostNmseGrowthAcrossSeeds = 1e5;
/// About one rounding to f32. An error that starts below it may grow to it freely.
constexpr double kLeastNmse = 0x1p-51;

/// A class from a later version is taken for the loosest.
Precision class_of(const std::string& name) { return precision_named(name).value_or(Precision::bf16); }

}  // namespace

std::optional<std::string> lost_precision(const Row& before, const Row& after, bool same_inputs) {
  const std::string met_before = before.precision_class();
  const std::string met_after = after.precision_met.value_or(met_before);
  if (class_of(after.precision) > class_of(before.precision))
    return fmt::format("it was judged at {}, and now at {}", before.precision, after.precision);
  if (class_of(met_after) > class_of(met_before))
    return fmt::format("it met {}, and now meets {}", met_before, met_after);
  if (met_before == "f32" && after.known_loss && !before.known_loss && same_inputs)
    return fmt::format("it now has the known loss in {}", *after.known_loss);
  if (!before.nmse || !after.nmse) return std::nullopt;
  const double growth = *after.nmse / std::max(*before.nmse, kLeastNmse);
  if (growth < (same_inputs ? kMostNmseGrowth : kMostNmseGrowthAcrossSeeds)) return std::nullopt;
  return fmt::format("its NMSE grew from {:.2g} to {:.2g}", *before.nmse, *after.nmse);
}

}  // namespace fusebench
