#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "cases/edge/edge.hpp"

namespace fusebench {
namespace {

enum class Order { kept, shuffled };

/// Every row gets `score_at(column, columns)`.
Case::Tweak scores(double (*score_at)(int64_t, int64_t), Order order) {
  return [=](const Params&, Random random, Tensors& inputs) {
    HostTensor& score = inputs["score"];
    const int64_t columns = score.shape.back();
    fill(score, [&](int64_t index) { return score_at(index % columns, columns); });
    for (int64_t first = 0; order == Order::shuffled && first < score.elements(); first += columns) {
      random.fork(first).shuffle(score.as<float>().subspan(first, columns));
    }
  };
}

double ones_then_nine(int64_t column, int64_t columns) { return column + 1 == columns ? 9 : 1; }
double mostly_zero(int64_t column, int64_t) { return column < 100 ? static_cast<double>(column + 1) : 0; }
double adjacent_floats(int64_t column, int64_t) {
  return std::bit_cast<float>(0x3f800000U + static_cast<uint32_t>(column % (1 << 29)));
}
double fourfold(int64_t column, int64_t) { return static_cast<double>(column >> 2); }
double signed_zeros(int64_t column, int64_t) { return column % 2 ? 0.0 : -0.0; }
double descending_negatives(int64_t column, int64_t) { return -1 - static_cast<double>(column); }
double across_zero(int64_t column, int64_t columns) { return static_cast<double>(column - columns + 400); }

/// The large scores all fall to the same few threads, whatever power of two there are of them.
double periodic(int64_t column, int64_t) {
  return static_cast<double>(column % 4096 < 200 ? 1000000 + column : column % 4099);
}

/// As a causal mask leaves them early in a long context. Some blocks of a cluster then see no live score.
double live_start(int64_t column, int64_t) { return column < 700 ? static_cast<double>(column * 37 % 701) : -INFINITY; }

double three_finite(int64_t column, int64_t) {
  constexpr std::array<double, 3> kDead = {NAN, -NAN, -INFINITY};
  return column < 3 ? static_cast<double>(column - 1) * 3e38 : kDead[column % kDead.size()];
}

double extremes(int64_t column, int64_t) {
  using Limits = std::numeric_limits<float>;
  constexpr std::array<double, 4> kSizes = {Limits::infinity(), Limits::max(), Limits::denorm_min(), 0};
  return kSizes[column % kSizes.size()] * (column / kSizes.size() % 2 ? -1 : 1);
}

/// Each row takes another route through a selection, and every other one keeps its ordinary scores.
void unlike_rows(const Params&, Random, Tensors& inputs) {
  constexpr std::array kRows = {ones_then_nine, three_finite, periodic, adjacent_floats, fourfold, mostly_zero};
  HostTensor& score = inputs["score"];
  const int64_t columns = score.shape.back();
  fill(score, [&](int64_t index) {
    const int64_t row = index / columns;
    return row % 2 ? kRows[row / 2 % kRows.size()](index % columns, columns) : score.value(index);
  });
}

void add_selection_edge_cases(std::vector<Case>& cases) {
  EdgeCases edge(cases, {"top_k_select_mask"}, {{"n_kv", 1000}, {"n_tokens", 2}, {"mask", "zero"}});
  for (const int64_t cells : {1025, 8192})
    edge.add("ties_crowd_out", {{"n_kv", cells}, {"k", 2}}, scores(ones_then_nine, Order::kept));
  edge.add("ties_crowd_out", {{"n_kv", 131072}, {"k", 70000}}, scores(ones_then_nine, Order::kept));
  edge.add("tie_buffer", {{"n_kv", 8320}, {"k", 2048}}, scores(mostly_zero, Order::shuffled));
  for (const int64_t cells : {32768, 100001}) {
    edge.add("full_radix_bin", {{"n_kv", cells}, {"k", 2048}}, scores(adjacent_floats, Order::shuffled));
  }
  for (const int64_t cells : {32768, 131072})
    edge.add("periodic_scores", {{"n_kv", cells}, {"k", 512}}, scores(periodic, Order::kept));
  for (const int64_t k : {16, 900}) edge.add("nan_outranks", {{"k", k}}, scores(three_finite, Order::shuffled));
  // Few threads have few bins, and these scores span them all.
  edge.add("extreme_scores", {{"n_kv", 64}, {"k", 3}}, scores(three_finite, Order::shuffled));
  edge.add("unstable_ties", {{"n_kv", 8192}, {"k", 2051}}, scores(fourfold, Order::shuffled), 20);
  // More rows than a GPU has multiprocessors, and no multiple of them.
  edge.add("last_wave", {{"n_kv", 20001}, {"n_tokens", 151}, {"k", 300}, {"mask", "random"}});
  // Rows so many that a GPU gives each few threads: some fit the shortlist whole, and some crowd it.
  for (const int64_t tokens : {400, 900}) {
    const Params rows = {{"n_tokens", tokens}, {"k", 20}};
    edge.add("small_blocks", rows.with({{"n_kv", 1000}, {"block", 8}, {"mask", "random"}}));
    edge.add("small_blocks", rows.with({{"n_kv", 1201}}), unlike_rows);
  }
  // As many rows make Vulkan's tiles short: these take several, with few picks and with many.
  for (const int64_t k : {20, 600}) {
    edge.add("short_tiles",
             {{"n_kv", 14000}, {"n_tokens", 540}, {"block", 4}, {"k", k}, {"mask", "random"}, {"mask_type", "f32"}});
  }
  // On a device with 2, 3, 4, 6 or 12 multiprocessors, the last row is also a wave of its own.
  edge.add("unlike_rows", {{"n_kv", 27003}, {"block", 3}, {"n_tokens", 13}, {"k", 300}}, unlike_rows);
  // These fill a batch of every thread's loads to its end, and k is small enough for a shortlist.
  for (const int64_t cells : {8191, 8192}) edge.add("full_batch", {{"n_kv", cells}, {"k", 300}});
  // The highest score is alone in the next batch.
  for (const int64_t cells : {16385, 32769})
    edge.add("full_batch", {{"n_kv", cells}, {"k", 300}}, scores(across_zero, Order::kept));
  // A row that just fits the shortlist of 256, 512 or 1024 threads, and one that just does not.
  for (const int64_t cells : {1024, 1025, 2048, 2049}) edge.add("short_row", {{"n_kv", cells}, {"k", 300}});
  for (const int64_t cells : {4096, 4097}) edge.add("short_row", {{"n_kv", cells}, {"k", 1100}});
  // Picks of several loads each, which are moved to the shortlist's start: from all of it, and too many for it.
  for (const auto& [choices, k] : {std::pair{2048, 300}, {4096, 1100}, {6000, 4500}})
    edge.add("wide_picks", {{"n_kv", 3 * choices}, {"block", 3}, {"k", k}, {"mask", "random"}});
  // Rows that a cluster reads together: with few and many threads, in whole packs and not, and in one batch or more.
  for (const Params& row : {Params{{"n_kv", 20000}, {"k", 300}}, Params{{"n_kv", 20001}, {"k", 1500}},
                            Params{{"n_kv", 270000}, {"k", 3}}, Params{{"n_kv", 80000}, {"block", 4}, {"k", 509}}}) {
    for (const char* type : {"f16", "f32"}) edge.add("shared_row", row.with({{"mask", "random"}, {"mask_type", type}}));
  }
  edge.add("shared_row", {{"n_kv", 8193}, {"k", 1500}, {"mask", "random"}});
  edge.add("shared_row", {{"n_kv", 81003}, {"block", 3}, {"n_tokens", 13}, {"k", 300}}, unlike_rows);
  for (const int64_t k : {300, 700, 900})
    edge.add("live_start", {{"n_kv", 20000}, {"k", k}}, scores(live_start, Order::kept));
  edge.add("signed_zero", {{"n_kv", 20000}, {"k", 101}}, scores(signed_zeros, Order::kept));
  for (const int64_t k : {100, 3000, 19000})
    edge.add("extreme_scores", {{"n_kv", 20000}, {"k", k}}, scores(extremes, Order::shuffled));
  edge.add("signed_zero", {{"k", 101}}, scores(signed_zeros, Order::kept));
  edge.add("negative_scores", {{"k", 101}}, scores(descending_negatives, Order::shuffled));
  edge.add("negative_scores", {{"n_kv", 8192}, {"k", 500}}, scores(across_zero, Order::shuffled));
  for (const int64_t k : {100, 300, 500, 700, 900})
    edge.add("extreme_scores", {{"k", k}}, scores(extremes, Order::shuffled));
}

const Registration<EdgeFamily> kCases = {{"selection", add_selection_edge_cases}};

}  // namespace
}  // namespace fusebench
