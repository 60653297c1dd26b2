#include "bench/report/overview.hpp"

#include <algorithm>
#include <tuple>

#include "bench/report/labels.hpp"
#include "bench/results/devices.hpp"
#include "core/errors.hpp"

namespace fusebench {
namespace {

std::vector<Target> targets_of(const Results& results) {
  std::vector<Target> targets;
  const auto add = [&](const auto& row) {
    if (std::ranges::any_of(targets, [&](const Target& target) { return target.ran(row); })) return;
    targets.push_back({row.backend, row.device, row.backend, is_gpu(results.context, row.backend, row.device)});
  };
  std::ranges::for_each(results.rows, add);
  std::ranges::for_each(results.model_view, add);
  for (Target& target : targets) {
    if (std::ranges::count(targets, target.backend, &Target::backend) > 1) target.label += " on " + target.device;
    if (!target.is_gpu) target.label += " (not a GPU)";
  }
  std::stable_partition(targets.begin(), targets.end(), [](const Target& target) { return target.is_gpu; });
  return targets;
}

void choose_condition(const std::vector<Row>& rows, Overview& overview) {
  const auto rank = [](const Row& row) {
    return std::tuple(!row.rival_speedup, row.mode != "graph", row.cache != "warm");
  };
  const Row* best = nullptr;
  for (const Row& row : rows) {
    const bool is_wanted =
        (overview.mode.empty() || row.mode == overview.mode) && (overview.cache.empty() || row.cache == overview.cache);
    if (row.median_us && is_wanted && (!best || rank(row) < rank(*best))) best = &row;
  }
  if (best) {
    overview.mode = best->mode.value_or("");
    overview.cache = best->cache.value_or("");
  } else if (!overview.mode.empty() || !overview.cache.empty()) {
    throw UsageError("no row was timed with that --mode and --cache; leave them out to see what was");
  }
}

bool has_saving(const Row& row, const Overview& overview) {
  return row.has_role(Role::fused) && row.status == Status::pass && row.rival_speedup > 0 && row.rival_us &&
         row.mode == overview.mode && row.cache == overview.cache;
}

std::vector<CaseSavings> cases_of(const std::vector<Row>& rows, const Overview& overview) {
  std::vector<CaseSavings> cases;
  for (const Row& row : rows) {
    if (!has_saving(row, overview)) continue;
    auto found = std::ranges::find(cases, row.case_name, &CaseSavings::case_name);
    if (found == cases.end()) {
      found = cases.insert(
          found, {row.case_name, row.op, row.model, overview.labels.at(row.case_name), row.bytes.value_or(0)});
      found->fused.resize(overview.charted.size());
    }
    for (size_t i = 0; i < overview.charted.size(); ++i) {
      if (overview.charted[i].ran(row)) found->fused[i] = &row;
    }
  }
  std::ranges::sort(cases, {},
                    [](const CaseSavings& one) { return std::tie(one.op, one.model, one.bytes, one.label); });
  return cases;
}

std::vector<CaseSavings> headline_of(const std::vector<CaseSavings>& cases) {
  std::map<std::string, std::map<std::string, std::vector<const CaseSavings*>>> by_op_and_model;
  for (const CaseSavings& one : cases) by_op_and_model[one.op][one.model].push_back(&one);
  std::vector<CaseSavings> headline;
  for (const auto& [op, models] : by_op_and_model) {
    // Between models with as many cases, the one with the largest.
    const auto weight = [](const auto& model) { return std::pair(model.second.size(), model.second.back()->bytes); };
    const auto& sizes = std::ranges::max_element(models, {}, weight)->second;
    headline.push_back(*sizes.front());
    if (sizes.size() > 1) headline.push_back(*sizes.back());
  }
  return headline;
}

}  // namespace

Overview make_overview(const Results& results, const std::string& mode, const std::string& cache) {
  Overview overview{mode, cache, targets_of(results), case_labels(results.rows), {}, {}, {}};
  choose_condition(results.rows, overview);
  for (const Target& target : overview.targets) {
    const auto saves = [&](const Row& row) { return target.ran(row) && has_saving(row, overview); };
    if (std::ranges::any_of(results.rows, saves)) overview.charted.push_back(target);
  }
  overview.cases = cases_of(results.rows, overview);
  overview.headline = headline_of(overview.cases);
  return overview;
}

}  // namespace fusebench
