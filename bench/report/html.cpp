#include <fmt/format.h>

#include <set>

#include "bench/report/labels.hpp"
#include "bench/report/peers.hpp"
#include "bench/report/report.hpp"
#include "bench/results/result_file.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr std::string_view kPage =
#include "report_page.inc"
    ;
constexpr std::string_view kDataMark = "{/* data */}";

/// Without what the page never shows, which is most of a result file.
std::string shown_results(const Results& results) {
  Results shown;
  shown.context = results.context;
  shown.rows = results.rows;
  shown.model_view = results.model_view;
  for (Row& row : shown.rows) row.samples_us.clear();
  return to_json(shown);
}

/// For every mode and cache state, since the page can switch. Rows are named by their places in the file.
Json races_of(const Results& results, Overview overview) {
  std::set<std::pair<std::string, std::string>> conditions;
  for (const Row& row : results.rows) {
    if (row.mode && row.cache) conditions.emplace(*row.mode, *row.cache);
  }
  Json races = Json::array();
  for (const auto& condition : conditions) {
    std::tie(overview.mode, overview.cache) = condition;
    for (const auto& [peer, fused, speedup] : peer_races(results, overview))
      races.push_back(
          {{"peer", peer - results.rows.data()}, {"fused", fused - results.rows.data()}, {"speedup", speedup}});
  }
  return races;
}

Json json_of(const Merged& merged, const Overview& overview) {
  Json json = {{"mode", overview.mode},
               {"cache", overview.cache},
               {"labels", overview.labels},
               {"conflicts", merged.conflicts},
               {"sources", source_table(merged.sources).rows},
               {"targets", Json::array()},
               {"headline", Json::array()},
               {"tokens", Json::array()},
               {"races", races_of(merged.results, overview)}};
  for (const Target& target : overview.targets) {
    json["targets"].push_back(
        {{"backend", target.backend}, {"device", target.device}, {"label", target.label}, {"is_gpu", target.is_gpu}});
  }
  for (const CaseSavings& one : overview.headline) json["headline"].push_back(one.case_name);
  for (const TokenRow& token : merged.results.model_view)
    json["tokens"].push_back({{"level_label", level_label(token)}, {"baseline_label", share_baseline_label(token)}});
  return json;
}

}  // namespace

std::string html_report(const Merged& merged, const Overview& overview) {
  const std::string data =
      fmt::format(R"({{"overview":{},"file":{}}})", compact(json_of(merged, overview)), shown_results(merged.results));
  // JSON has `<` only inside strings, where the escape means the same and cannot end the script element.
  const std::string inert = fmt::format("{}", fmt::join(split(data, '<'), "\\u003c"));
  return std::string(kPage).replace(kPage.find(kDataMark), kDataMark.size(), inert);
}

}  // namespace fusebench
