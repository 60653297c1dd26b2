// These ops only move bits, so the check is exact, and the reference is the definition read aloud.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <set>

#include "core/parallel.hpp"
#include "reference/whole_op.hpp"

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

/// Makes ties of the scores whose bounds leave it open whether they are among the k largest. Returns how many.
int64_t tie_undecided(std::span<float> score, std::span<const float> error, int64_t k) {
  if (k >= std::ssize(score)) return 0;
  const auto nth_largest = [&](int64_t rank, double side) {
    std::vector<double> ends(score.size());
    for (size_t index = 0; index < ends.size(); ++index)
      ends[index] = std::isnan(score[index]) ? -HUGE_VAL : score[index] + (side == 0 ? 0 : side * error[index]);
    std::ranges::nth_element(ends, ends.begin() + rank, std::greater());
    return ends[rank];
  };
  const double least_kept = nth_largest(k - 1, -1), most_dropped = nth_largest(k, 1);
  const auto middle = static_cast<float>(std::max((nth_largest(k - 1, 0) + nth_largest(k, 0)) / 2, -1e38));
  int64_t count = 0;
  for (size_t index = 0; index < score.size(); ++index) {
    if (!(score[index] > -INFINITY) || score[index] + double{error[index]} < least_kept ||
        score[index] - double{error[index]} > most_dropped)
      continue;
    score[index] = middle;
    ++count;
  }
  return count;
}

/// In a chain the mask's values have bounds, which move with them, and so may the scores.
template <class PicksOf>
Expectations with_bounds(const WholeOpCall& call, Tensors inputs, const Dims& rows, const std::vector<bool>& is_open,
                         const PicksOf& picks_of) {
  Expectations expected = masked(inputs, rows, picks_of);
  Expected& out = expected["out"];
  const HostTensor values = std::move(*out.exact);
  if (call.errors.contains("mask")) inputs["mask"] = call.errors.at("mask");
  const HostTensor errors = call.errors.contains("mask") ? *masked(inputs, rows, picks_of)["out"].exact : HostTensor();
  out = Expected(out.shape, out.axes);
  for (int64_t index = 0; index < values.elements(); ++index) {
    const bool is_known = !is_open[index / out.shape.back()];
    out.value[index] = is_known ? values.value(index) : 0;
    out.bound[index] = !is_known              ? INFINITY
                       : errors.bytes.empty() ? 0
                                              : std::max(static_cast<float>(errors.value(index)), 0.0F);
  }
  return expected;
}

Expectations reference_top_k_mask(const WholeOpCall& call) {
  const Dims& rows = call.inputs.at("picks").shape;
  const auto picks_of = [&](int64_t row) { return optional_row<int32_t>(call.inputs, "picks", row); };
  if (call.is_exact()) return masked(call.inputs, rows, picks_of);
  std::vector<bool> is_open(product(rows) / rows.back());
  for (size_t row = 0; row < is_open.size(); ++row) {
    const auto is_unknown = [&](const char* name) {
      return std::ranges::count(optional_row<float>(call.errors, name, row), INFINITY) > 0;
    };
    is_open[row] = is_unknown("picks") || is_unknown("score") || is_unknown("extra");
  }
  return with_bounds(call, call.inputs, rows, is_open, picks_of);
}

Expectations reference_top_k_select_mask(const WholeOpCall& call) {
  const int64_t k = call.scalars.integer("k");
  const Dims& rows = call.inputs.at("score").shape;
  const HostTensor* seen = call.seen && call.seen->contains("out") ? &call.seen->at("out") : nullptr;
  const auto picks_from = [&](const Tensors& inputs) {
    return [&](int64_t row) {
      return seen ? top_picks_like(*seen, inputs, row, k) : top_picks(optional_row<float>(inputs, "score", row), k);
    };
  };
  if (call.is_exact()) {
    Expectations expected = masked(call.inputs, rows, picks_from(call.inputs));
    expected["out"].freedom = Freedom::ties;
    return expected;
  }
  Tensors tied = call.inputs;
  std::vector<bool> is_open(product(rows) / rows.back());
  for (size_t row = 0; call.errors.contains("score") && row < is_open.size(); ++row) {
    const auto errors = optional_row<float>(call.errors, "score", row);
    const bool is_unknown = std::ranges::count(errors, INFINITY) > 0;
    is_open[row] =
        is_unknown ||
        (tie_undecided(tied["score"].as<float>().subspan(row * rows.back(), rows.back()), errors, k) > 0 && !seen);
  }
  Expectations expected = with_bounds(call, tied, rows, is_open, picks_from(tied));
  expected["out"].freedom = Freedom::choices;
  return expected;
}

const Registration<WholeOpRule> kRules = {{"top_k_mask", reference_top_k_mask},
                                          {"top_k_select_mask", reference_top_k_select_mask}};

}  // namespace
}  // namespace fusebench
