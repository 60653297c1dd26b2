#include <algorithm>
#include <bit>
#include <cmath>

#include "twins/twins.hpp"

namespace fusebench {
namespace {

const std::string kMask = "top_k_mask";
const std::string kSelect = "top_k_select_mask";

void unmask_one_cell(const Step& step, std::byte* base) {
  run_bundled(step, base);
  const View& out = step["out"];
  for (int64_t index = out.elements() - 1; index >= 0; --index) {
    if (std::isinf(load_value(out.type, element_of(out, base, index))))
      return store_value(out.type, element_of(out, base, index), 0);
  }
}

void add_zero(const Step& step, std::byte* base) {
  run_bundled(step, base);
  const View& out = step["out"];
  for (int64_t index = 0; index < out.elements(); ++index) {
    std::byte* cell = element_of(out, base, index);
    store_value(out.type, cell, load_value(out.type, cell) + 0.0);
  }
}

/// Selects on scores that `change` has rewritten row by row, and then puts them back.
cpu::Kernel selecting_on(void (*change)(std::span<float> row)) {
  return [change](const Step& step, std::byte* base) {
    const View& view = step["score"];
    const HostTensor original = gather(view, base);
    HostTensor changed = original;
    for (int64_t row = 0; row < view.rows(); ++row)
      change(changed.as<float>().subspan(row * view.columns(), view.columns()));
    scatter(changed, view, base);
    run_bundled(step, base);
    scatter(original, view, base);
  };
}

void rank_nan_highest(std::span<float> row) {
  std::ranges::replace_if(
      row, [](float score) { return std::isnan(score); }, INFINITY);
}

void rank_minus_zero_lower(std::span<float> row) {
  std::ranges::replace_if(
      row, [](float score) { return score == 0 && std::signbit(score); }, -1e-30F);
}

void keep_top_bits(std::span<float> row) {
  for (float& score : row) score = std::bit_cast<float>(std::bit_cast<uint32_t>(score) & 0xffffff00U);
}

/// Of each run of equal scores, only as many are seen as a fixed buffer holds, and those from its far end.
void overflow_tie_buffer(std::span<float> row) {
  constexpr int kBuffer = 4096;
  std::map<float, int> seen;
  std::for_each(row.rbegin(), row.rend(), [&](float& score) {
    if (!std::isnan(score) && ++seen[score] > kBuffer) score = -INFINITY;
  });
}

void add_mask_twins(Twins& twins) {
  twins.add_kernel("one cell unmasked", kMask, unmask_one_cell);
  twins.add_kernel("mask added, not copied", kMask, add_zero);
  twins.add_miswired("extra cells dropped", kMask, [](Step& step) { step = without(step, {"extra"}); });
  twins.add_miswired("first mask row for every token", kMask, [](Step& step) { step["mask"].shape[2] = 1; });
  twins.add_miswired("first head's picks for every head", kMask, [](Step& step) { step["picks"].stride[1] = 0; });
  twins.add_kernel("NaN ranks highest", kSelect, selecting_on(rank_nan_highest));
  twins.add_kernel("-0 ranks below +0", kSelect, selecting_on(rank_minus_zero_lower));
  twins.add_kernel("last radix pass skipped", kSelect, selecting_on(keep_top_bits));
  twins.add_kernel("tie buffer overflows", kSelect, selecting_on(overflow_tie_buffer));

  twins.add_shader("dead picks kept", kMask, "broken_mask", 1);
  twins.add_shader("blocks assumed consecutive", kMask, "broken_mask", 2);
}

const Registration<TwinFamily> kTwins = {{"mask", add_mask_twins}};

/// Sizes like those of upstream's other tests.
const UpstreamTest kUpstreamTest = {
    {{{"n_kv", 1024}, {"n_tokens", 7}, {"k", 64}},
     {{"n_kv", 1024}, {"n_tokens", 7}, {"n_head", 2}, {"k", 16}, {"block", 4}, {"n_extra", 3}, {"score", 1}}}};
const Registration<UpstreamTest> kUpstreamTests = {{"top_k_mask", kUpstreamTest}, {"top_k_select_mask", kUpstreamTest}};

}  // namespace
}  // namespace fusebench
