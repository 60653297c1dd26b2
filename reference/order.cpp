// argsort and top_k. Scores whose bounds overlap may come in either order, so there is no one right answer.
#include <algorithm>
#include <numeric>
#include <set>

#include "core/parallel.hpp"
#include "reference/primitive.hpp"

namespace fusebench {
namespace {

/// One row's scores, with the largest first.
class Ranking {
 public:
  Ranking(const Expected& scores, int64_t row, double sign) : order_(scores.shape.back()) {
    std::vector<double> values;
    for (int64_t index = row * std::ssize(order_); index < (row + 1) * std::ssize(order_); ++index) {
      const auto [value, bound] = std::isnan(scores.value[index]) ? kUnknown : element_of(scores, index);
      const double error = bound + (std::abs(value) < rounding::kFlush ? rounding::kFlush : 0);
      values.push_back(sign * value), lows_.push_back(sign * value - error), highs_.push_back(sign * value + error);
    }
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, std::greater(), [&](int64_t id) { return values[id]; });
    std::ranges::sort(sorted_lows_ = lows_, std::greater());
    std::ranges::sort(sorted_highs_ = highs_, std::greater());
  }

  int64_t at(int64_t place) const { return order_[place]; }
  bool has(double id) const { return id >= 0 && id < static_cast<double>(order_.size()); }
  /// The places at which a kernel may put this one.
  int64_t earliest(int64_t id) const {
    return std::ranges::lower_bound(sorted_lows_, highs_[id], std::greater()) - sorted_lows_.begin();
  }
  int64_t latest(int64_t id) const {
    return std::ranges::upper_bound(sorted_highs_, lows_[id], std::greater()) - sorted_highs_.begin() - 1;
  }

 private:
  std::vector<int64_t> order_;
  std::vector<double> lows_, highs_, sorted_lows_, sorted_highs_;
};

bool is_valid(const Ranking& ranking, std::span<const double> seen, bool any_order) {
  const int64_t count = std::ssize(seen);
  std::set<int64_t> taken;
  for (int64_t place = 0; place < count; ++place) {
    if (std::isnan(seen[place])) continue;
    const auto id = static_cast<int64_t>(seen[place]);
    if (!ranking.has(seen[place]) || !taken.insert(id).second) return false;
    if (any_order ? ranking.earliest(id) >= count : place < ranking.earliest(id) || place > ranking.latest(id))
      return false;
  }
  for (int64_t place = 0; place < count && std::ssize(taken) == count; ++place) {
    if (ranking.latest(ranking.at(place)) < count && !taken.contains(ranking.at(place))) return false;
  }
  return true;
}

Expected argsort(const PrimitiveCall& call) {
  const int64_t count = call.shape.back();
  Expected result(call.shape);
  result.freedom = Freedom::choices;
  parallel_for(product(call.shape) / count, 32 * call["src"].shape.back(), [&](int64_t row) {
    const Ranking ranking(call["src"], row, call.scalars.text("order") == "asc" ? -1 : 1);
    const auto seen = call.seen.empty() ? std::span<const double>() : std::span(call.seen).subspan(row * count, count);
    const bool follows = is_valid(ranking, seen, call.scalars.integer("any_order") != 0);
    for (int64_t place = 0; place < count; ++place) {
      const int64_t id = ranking.at(place);
      const bool is_seen = !seen.empty() && !std::isnan(seen[place]);
      // A choice that is not valid differs from this one somewhere, and fails there.
      const bool is_certain = is_seen || ranking.earliest(id) == ranking.latest(id);
      set_element(result, row * count + place,
                  {is_seen && follows ? seen[place] : static_cast<double>(id), is_certain ? 0 : HUGE_VAL});
    }
  });
  return result;
}

/// In a chain, a long row's selection only spares the argsort after it some work, and that rule starts from the scores.
Expected selection(const PrimitiveCall& call) {
  Expected result(call.shape);
  for (int64_t index = 0; index < product(call.shape); ++index) set_element(result, index, kUnknown);
  return result;
}

const Registration<PrimitiveRule> kRules = {{"argsort", {argsort, true}}, {"top_k", {selection, true}}};

}  // namespace
}  // namespace fusebench
