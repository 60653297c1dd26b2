// These ops only move bits, so the check is exact, and the reference is the definition read aloud.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <set>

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

/// The index of the mask's first element for a row of the output.
int64_t mask_start(const HostTensor& mask, const Dims& out_shape, int64_t row) {
  const Dims at = coordinates_of(row * out_shape[3], out_shape);
  const Dims& shape = mask.shape;
  return ((at[0] % shape[0] * shape[1] + at[1] % shape[1]) * shape[2] + at[2] % shape[2]) * shape[3];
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
    const int64_t start = mask_start(mask, out.shape, row);
    std::ranges::copy(dropped.bytes, out.element(row * cells));
    for (const int32_t cell : kept_cells(inputs, picks_of(row), row)) {
      if (cell >= 0 && cell < cells) std::memcpy(out.element(row * cells + cell), mask.element(start + cell), size);
    }
  });
  Expectations expected;
  expected["out"] = Expected(std::move(out), {"sequence", "head", "token", "cell"});
  return expected;
}

/// The k largest scores' indices, with the smallest of them last.
std::vector<int32_t> top_picks(std::span<const float> score, int64_t k) {
  const auto outranks = [&](int32_t a, int32_t b) {
    if (std::isnan(score[a]) != std::isnan(score[b])) return std::isnan(score[b]);
    return score[a] > score[b] || (!(score[a] < score[b]) && a < b);
  };
  std::vector<int32_t> picks(score.size());
  std::iota(picks.begin(), picks.end(), 0);
  k = std::min(k, std::ssize(picks));
  std::ranges::nth_element(picks, picks.begin() + k - 1, outranks);
  picks.resize(k);
  return picks;
}

/// As top_picks, but of the scores that tie for the last places, it takes those that `out` seems to have kept.
std::vector<int32_t> top_picks_like(const HostTensor& out, const Tensors& inputs, int64_t row, int64_t k) {
  const auto score = optional_row<float>(inputs, "score", row);
  std::vector<int32_t> picks = top_picks(score, k);
  const size_t count = picks.size();
  const float lowest = score[picks.back()];
  if (!(lowest > -INFINITY)) return picks;
  std::erase_if(picks, [&](int32_t pick) { return score[pick] == lowest; });

  const HostTensor& mask = inputs.at("mask");
  const int64_t cells = mask.shape[3];
  const int64_t start = mask_start(mask, out.shape, row);
  const std::vector<int32_t> certain = kept_cells(inputs, picks, row);
  std::set<int32_t> explained(certain.begin(), certain.end());

  // A tie that was kept shows in a cell of its own, unless the mask hides all of them.
  std::vector<int32_t> hidden, dropped;
  for (int32_t pick = 0; pick < std::ssize(score); ++pick) {
    if (score[pick] != lowest) continue;
    const std::vector<int32_t> own = kept_cells(inputs, std::span(&pick, 1), row);
    bool agrees = true, shows = false;
    for (const int32_t cell : own) {
      if (cell < 0 || cell >= cells || explained.contains(cell)) continue;
      const bool is_open = out.value(row * cells + cell) != -INFINITY;
      agrees = agrees && is_open == (mask.value(start + cell) != -INFINITY);
      shows = shows || is_open;
    }
    (!agrees ? dropped : shows ? picks : hidden).push_back(pick);
    if (agrees && shows) explained.insert(own.begin(), own.end());
  }
  for (const auto* rest : {&hidden, &dropped}) picks.insert(picks.end(), rest->begin(), rest->end());
  picks.resize(count);
  return picks;
}

}  // namespace

Expectations reference_top_k_mask(const Params& /*params*/, const Tensors& inputs, Numerics /*numerics*/) {
  return masked(inputs, inputs.at("picks").shape,
                [&](int64_t row) { return optional_row<int32_t>(inputs, "picks", row); });
}

Expectations reference_top_k_select_mask(const Params& params, const Tensors& inputs, Numerics /*numerics*/) {
  return masked(inputs, inputs.at("score").shape,
                [&](int64_t row) { return top_picks(optional_row<float>(inputs, "score", row), params.integer("k")); });
}

Expectations reference_with_ties_like(const HostTensor& out, const Params& params, const Tensors& inputs) {
  return masked(inputs, inputs.at("score").shape,
                [&](int64_t row) { return top_picks_like(out, inputs, row, params.integer("k")); });
}

}  // namespace fusebench
