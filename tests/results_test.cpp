#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "bench/results/csv.hpp"
#include "bench/results/junit.hpp"
#include "bench/results/result_file.hpp"
#include "bench/results/xml.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "tests/result_samples.hpp"

namespace fusebench {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using testing::ThrowsMessage;

Results every_field_set() {
  Row row = timed_row("m", {0.1 + 0.2, 1.0 / 3, 5e-324});
  row.params = {{"whole", INT64_MIN}, {"real", 2.0}, {"text", "f16"}};
  row.status = Status::crashed;
  row.reason = "a \"NaN\" at [0],\nµ 😀 \\";
  row.outside_domain = true;
  row.precision = "reduced";
  row.max_error_ratio = 0.25;
  row.nmse = 1e-300;
  row.replay = "fusebench check";
  row.pdl = false;
  row.timing_method = "host clock";
  row.launches = 4;
  row.bytes = INT64_MAX;
  row.gb_per_s = 1;
  row.tokens_per_s = 2;
  row.floor_us = 3;
  row.empty_launch_us = 4;
  row.warning = "";
  row.baseline = "unfused";
  row.speedup = 5;
  row.saved_us = -6;
  row.launch_saved_us = 7;
  Results results;
  results.rows = {row, Row()};
  results.model_view = {{"m", "cuda", "Card A", "graph", "deeper", "96 gates", 96, 2, {1, 2}, 1.5, 1, 2, -3, 40.5}, {}};
  results.context = {"2026-01-02T03:04:05+00:00", "0.1.0", "abc1234", "fusebench run", UINT64_MAX, true, {}};
  results.context.devices = {{"vulkan", 1, "llvmpipe", "Mesa", DeviceKind::software, 1 << 30, 1 << 20, 3352.3, true}};
  results.benchmark_context = R"({"date":"2026-01-02T03:04:05+00:00","num_cpus":2})";
  results.benchmarks = {R"({"name":"a","family_index":0,"run_name":"a","real_time":1.5})"};
  return results;
}

std::string file_with_row(const std::string& fields) {
  return R"({"schema_version":1,"context":{},"results":[{"case":"c","variant":"v","backend":"b",)" + fields + "}]}";
}

TEST(ResultFile, EveryFieldSurvivesARoundTrip) {
  const Results written = every_field_set();
  const Results read = parse_results(to_json(written), "test");
  EXPECT_EQ(read.rows, written.rows);
  EXPECT_EQ(read.model_view, written.model_view);
  EXPECT_EQ(read.benchmarks, written.benchmarks);
  EXPECT_EQ(read.benchmark_context, written.benchmark_context);
  EXPECT_EQ(read.context.seed, UINT64_MAX);
  EXPECT_EQ(read.context.devices.at(0).kind, DeviceKind::software);
  EXPECT_EQ(to_json(read), to_json(written));
}

// Never write this file again: it stands for those that users have saved. Its figures are made up.
TEST(ResultFile, Version1StillOpens) {
  const Results results = read_results(FUSEBENCH_SOURCE_DIR "/tests/data/results_v1.json");
  EXPECT_EQ(results.context.devices.at(1).backend, "vulkan");
  EXPECT_EQ(results.benchmarks.size(), 15);
  EXPECT_EQ(results.model_view.at(1).launches, 330);
  const Row& fused = results.rows.at(1);
  EXPECT_EQ(fused.params.integer("n_embd"), 2560);
  EXPECT_EQ(fused.baseline, "unfused");
  EXPECT_EQ(fused.median_us, estimate_median(fused.samples_us).median);
}

TEST(ResultFile, AnEmptyContextStaysEmpty) {
  const Results read = parse_results(to_json({}), "test");
  EXPECT_EQ(read.benchmark_context, "{}");
  EXPECT_EQ(read.context.date, "");
  EXPECT_TRUE(read.rows.empty());
}

TEST(ResultFile, NumbersFamiliesAcrossCases) {
  Results results;
  for (const std::string name : {"a", "b", "a"}) {
    results.benchmarks.push_back(R"({"family_index": 0, "run_name": ")" + name + R"(", "cv": NaN})");
  }
  EXPECT_THAT(to_json(results), HasSubstr("{\"family_index\":1,\"run_name\":\"b\",\"cv\":null},\n{\"family_index\":0"));
}

TEST(ResultFile, WritesWhatJsonCannotHold) {
  Row row = checked_row("bad\xFFname");
  row.nmse = std::nan("");
  row.params.set("scale", std::numeric_limits<double>::infinity());
  const Row read = parse_results(to_json(results_with({row})), "test").rows.at(0);
  EXPECT_EQ(read.model, "bad\uFFFDname");
  EXPECT_EQ(read.nmse, std::nullopt);
  EXPECT_EQ(read.params.text("scale"), "inf");
}

TEST(ResultFile, ReadsWhatWindowsSaved) {
  const std::u16string wide = u"\uFEFF{\"schema_version\":1,\r\n\"context\":{\"commit\":\"µ😀\"},\"results\":[]}\r\n";
  std::string little_endian;
  std::string big_endian;
  for (const char16_t unit : wide) {
    little_endian += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
    big_endian += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
  }
  EXPECT_EQ(parse_results(little_endian, "test").context.commit, "µ😀");
  EXPECT_EQ(parse_results(big_endian, "test").context.commit, "µ😀");
  EXPECT_EQ(parse_results("\xEF\xBB\xBF" + to_json(every_field_set()), "test").rows, every_field_set().rows);
}

TEST(ResultFile, IgnoresUnknownKeysAndTakesWholeReals) {
  const Results results = parse_results(file_with_row(R"("status":"pass","later":[{}],"launches":4.0)"), "test");
  EXPECT_EQ(results.rows.at(0).launches, 4);
}

TEST(ResultFile, NamesTheDamage) {
  const std::pair<std::string, std::string> files[] = {
      {" \n", "it is empty"},
      {to_json(every_field_set()).substr(0, 500), "not valid JSON: parse error at line"},
      {to_csv({}), "it is the CSV"},
      {"[1]", "no \"schema_version\""},
      {R"({"schema_version":2})", "update fusebench"},
      {R"({"schema_version":1,"context":{}})", "no \"results\""},
      {R"({"schema_version":1,"context":{"seed":-1},"results":[]})", "context.seed should be"},
      {std::string(100000, '['), "nests more than"},
      {file_with_row(R"("status":null)"), "results[0] has no \"status\""},
      {file_with_row(R"("status":"ok")"), "results[0].status should be one of pass, fail"},
      {file_with_row(R"("status":"pass","samples_us":[1,"2"])"), "results[0].samples_us[1] should be a number"},
      {file_with_row(R"("status":"pass","launches":1e30)"), "launches should be a whole number"},
      {file_with_row(R"("status":"pass","params":{"k":[]})"), "params.k should be a number or text"},
  };
  for (const auto& file : files) {
    EXPECT_THAT([&] { parse_results(file.first, "run.json"); },
                ThrowsMessage<UsageError>(AllOf(HasSubstr("'run.json'"), HasSubstr(file.second))));
  }
}

TEST(Csv, HasTheSameColumnsWhateverTheRows) {
  const std::vector<std::string> lines = split(to_csv({timed_row("m", {1, 2.5}), Row()}), '\n');
  EXPECT_EQ(lines[0] + "\n", to_csv({}));
  EXPECT_THAT(lines[0], StartsWith("case,op,model,params,variant,backend,device,status,"));
  EXPECT_THAT(lines[1], HasSubstr(",graph,warm,,,1 2.5,1.75,"));
  EXPECT_EQ(split(lines[2], ',').size(), split(lines[0], ',').size());
}

TEST(Csv, TextStaysTextAndNumbersStayNumbers) {
  Row row = checked_row("=1+1");
  row.device = " @SUM(\"a\",2)";
  row.variant = "x;=2";
  row.saved_us = -1.5;
  EXPECT_THAT(to_csv({row}), AllOf(HasSubstr(",'=1+1,"), HasSubstr(R"x(,"' @SUM(""a"",2)",)x"), HasSubstr(",\"x;=2\","),
                                   HasSubstr(",-1.5,")));
}

TEST(Junit, MapsEachStatus) {
  Row failed = checked_row("<b>", Status::fail);
  failed.reason = "got \"1\"\x1b";
  failed.replay = "fusebench check --seed 3";
  const std::string xml = to_junit(results_with(
      {checked_row("a"), failed, checked_row("c", Status::crashed), checked_row("d", Status::unsupported)}));
  EXPECT_THAT(xml, AllOf(HasSubstr(R"(tests="4" failures="1" errors="1" skipped="1")"),
                         HasSubstr(R"(<failure message="got &quot;1&quot;?">)"), HasSubstr("--seed 3</failure>"),
                         HasSubstr("<error "), HasSubstr("<skipped "), Not(HasSubstr("<b>"))));
}

TEST(Encoding, ReplacesOnlyWhatIsIllFormed) {
  EXPECT_EQ(valid_utf8("µ😀"), "µ😀");
  EXPECT_EQ(valid_utf8("a\xC2"), "a\uFFFD");
  EXPECT_EQ(valid_utf8("\xED\xA0\x80"), "\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(valid_utf8("\xF4\x90\x80\x80"), "\uFFFD\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(xml_escaped("\uFFFF<"), "\uFFFD&lt;");
}

}  // namespace
}  // namespace fusebench
