// These ops only move bits, so the check is exact, and the reference is the definition read aloud.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/parallel.hpp"
#include "reference/reference.hpp"

namespace fusebench {
namespace {

/// Empty if the tensor is absent.
template <class T>
std::span<const T> optional_row(const Tensors& inputs, const char* name, int64_t row) {
  const auto found = inputs.find(name);
  if (found == inputs.end()) return {};
  return found->second.as<T>().subspan(row * found->second.shape.back(), found->second.shape.back());
}

std::vector<int32_t> kept_cells(const Tensors& inputs, std::span<const int32_t> picks, int64_t row) {
  const auto score = optional_row<float>(inputs, "score", row);
  const auto extra = optional_row<int32_t>(inputs, "extra", row);
  const bool has_blocks = inputs.contains("blocks");
  const int64_t choices = has_blocks      ? inputs.at("blocks").shape[0]
                          : score.empty() ? inputs.at("mask").shape[3]
                                          : std::ssize(score);

  std::vector<int32_t> cells(extra.begin(), extra.end());
  for (const int32_t& pick : picks) {
    const bool live = pick >= 0 && pick < choices && (score.empty() || score[pick] > -INFINITY);
    if (!live) continue;
    const std::span<const int32_t> own =
        has_blocks ? optional_row<int32_t>(inputs, "blocks", pick) : std::span(&pick, 1);
    cells.insert(cells.end(), own.begin(), own.end());
  }
  return cells;
}

template <class PicksOf>
Expectations masked(const Tensors& inputs, const Dims& row_shape, const PicksOf& picks_of) {
  const HostTensor& mask = inputs.at("mask");
  const int64_t cells = mask.shape[3];
  const int64_t size = size_of(mask.type);
  HostTensor dropped(mask.type, {cells});
  for (int64_t cell = 0; cell < cells; ++cell) store_value(mask.type, dropped.element(cell), -INFINITY);

  HostTensor out(mask.type, {row_shape[0], row_shape[1], row_shape[2], cells});
  parallel_for(out.elements() / cells, cells, [&](int64_t row) {
    const Dims at = coordinates_of(row * cells, out.shape);
    const int64_t mask_row =
        (at[0] % mask.shape[0] * mask.shape[1] + at[1] % mask.shape[1]) * mask.shape[2] + at[2] % mask.shape[2];
    std::ranges::copy(dropped.bytes, out.element(row * cells));
    for (const int32_t cell : kept_cells(inputs, picks_of(row), row)) {
      if (cell >= 0 && cell < cells)
        std::memcpy(out.element(row * cells + cell), mask.element(mask_row * cells + cell), size);
    }
  });
  Expectations expected;
  expected["out"] = Expected(std::move(out));
  return expected;
}

}  // namespace

Expectations reference_top_k_mask(const Params& /*params*/, const Tensors& inputs) {
  return masked(inputs, inputs.at("picks").shape,
                [&](int64_t row) { return optional_row<int32_t>(inputs, "picks", row); });
}

Expectations reference_top_k_select_mask(const Params& params, const Tensors& inputs) {
  return masked(inputs, inputs.at("score").shape, [&](int64_t row) {
    const auto score = optional_row<float>(inputs, "score", row);
    const auto outranks = [&](int32_t a, int32_t b) {
      if (std::isnan(score[a]) != std::isnan(score[b])) return std::isnan(score[b]);
      return score[a] > score[b] || (!(score[a] < score[b]) && a < b);
    };
    std::vector<int32_t> picks(score.size());
    std::iota(picks.begin(), picks.end(), 0);
    const int64_t k = std::min(params.integer("k"), std::ssize(picks));
    std::ranges::nth_element(picks, picks.begin() + k, outranks);
    picks.resize(k);
    return picks;
  });
}

}  // namespace fusebench
