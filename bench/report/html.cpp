#include <fmt/format.h>

#include "bench/report/report.hpp"
#include "bench/results/json.hpp"
#include "bench/results/result_file.hpp"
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

Json json_of(const Merged& merged, const Overview& overview) {
  Json json = {{"mode", overview.mode},
               {"cache", overview.cache},
               {"labels", overview.labels},
               {"conflicts", merged.conflicts},
               {"sources", source_table(merged.sources).rows},
               {"targets", Json::array()},
               {"headline", Json::array()}};
  for (const Target& target : overview.targets) {
    json["targets"].push_back(
        {{"backend", target.backend}, {"device", target.device}, {"label", target.label}, {"is_gpu", target.is_gpu}});
  }
  for (const CaseSavings& one : overview.headline) json["headline"].push_back(one.case_name);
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
