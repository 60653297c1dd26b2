#include "cases/near_misses.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cases/chain.hpp"
#include "core/errors.hpp"

namespace fusebench {
namespace {

/// Enough rows that one block can overwrite what another has yet to read.
constexpr int64_t kSeveralTokens = 37;

std::vector<Params> sizes_of(const Op& op) {
  const Params base = op.edge_sizes().front();
  if (std::ranges::count(op.parameters(), "n_tokens", &Parameter::name) == 0) return {base};
  return {base.with({{"n_tokens", 1}}), base.with({{"n_tokens", kSeveralTokens}})};
}

Variant under_allocator(const Variant& variant) {
  Variant copy = variant;
  copy.name += "+allocator", copy.role = Role::other, copy.backend = "ggml";
  copy.build = [build = variant.build](const Problem& problem, Chain& chain) {
    build(problem, chain);
    for (Step& step : chain.steps()) step.uses_allocator = true;
  };
  return copy;
}

}  // namespace

std::vector<Case> near_miss_cases(const Op& op) {
  std::vector<Case> cases;
  // Not every chain takes every size, or f16 everywhere.
  const auto add = [&](const Op& variation, const std::string& name, const Params& params) {
    try {
      cases.emplace_back(variation, fmt::format("{}:{}", kNearMiss, name), params).is_near_miss = true;
      return true;
    } catch (const UsageError&) {
      return false;
    }
  };
  for (const Params& size : sizes_of(op)) {
    if (!add(op, "none", size)) continue;
    const Params params = cases.back().params();
    for (const auto& [name, variation] : op.near_misses(params)) add(*variation, name, size);
    for (const TensorSpec& input : op.signature(params).inputs) {
      if (!input.stays_dense && product(input.shape) > input.shape.back())
        add(op, "strided:" + input.name, size.with({{"layout", "padded"}, {"only", input.name}}));
    }
  }
  return cases;
}

std::vector<Variant> near_miss_variants(const Op& op) {
  std::vector<Variant> variants;
  for (const Variant& variant : op.variants()) {
    // ggml may have a node, or a fusion, for the whole of a hand-written op.
    if (variant.role != Role::unfused && !(variant.role == Role::fused && op.has_hand_written_kernel())) continue;
    variants.push_back(variant);
    variants.push_back(under_allocator(variant));
  }
  return variants;
}

}  // namespace fusebench
