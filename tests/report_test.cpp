#include "bench/report/report.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>

#include "bench/report/outputs.hpp"
#include "bench/results/result_file.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "tests/result_samples.hpp"

namespace fusebench {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;

Row fused_row(const std::string& model, int64_t tokens, double speedup, const std::string& backend = "cuda") {
  Row row = timed_row(model, samples_around(2.0 * tokens));
  row.params = {{"n_embd", 64}, {"n_tokens", tokens}};
  row.case_name = "gate/" + model + "/" + row.params.to_string();
  row.backend = backend;
  row.bytes = 1000 * tokens;
  row.baseline = "unfused";
  row.speedup = speedup;
  row.rival = "unfused";
  row.rival_speedup = speedup;
  row.rival_us = speedup * row.median_us.value_or(0);
  return row;
}

Merged merged_from(const std::vector<Row>& first, const std::vector<Row>& second = {}) {
  return merge_results({{"a.json", results_with(first)}, {"b.json", results_with(second)}});
}

TEST(Merge, ShardsDevicesAndRepeatsDoNotConflict) {
  Row other_card = fused_row("m", 1, 3);
  other_card.device = "Card B";
  const Merged merged = merged_from({fused_row("m", 1, 4)}, {fused_row("m", 1, 4), fused_row("m", 8, 2), other_card});
  EXPECT_EQ(merged.results.rows.size(), 3);
  EXPECT_EQ(merged.results.context.devices.size(), 2);
  EXPECT_THAT(merged.conflicts, IsEmpty());
  EXPECT_EQ(make_overview(merged.results).targets.at(1).label, "cuda on Card B");
}

TEST(Merge, NamesAConflictAndKeepsTheLaterRow) {
  const Merged merged = merged_from({timed_row("m", {1})}, {timed_row("m", {2})});
  EXPECT_THAT(merged.results.rows, ElementsAre(timed_row("m", {2})));
  EXPECT_THAT(merged.conflicts,
              ElementsAre(AllOf(HasSubstr("gate/m/n_tokens=1"), HasSubstr("1.00 µs in a.json, 2.00 µs in b.json"))));
}

TEST(Merge, NeverHidesAFailure) {
  const Row failed = checked_row("m", Status::fail);
  EXPECT_THAT(merged_from({failed}, {checked_row("m")}).results.rows, ElementsAre(failed));
  EXPECT_THAT(merged_from({checked_row("m")}, {failed}).results.rows, ElementsAre(failed));
}

TEST(Merge, NamesAnotherCommitAndKeepsAnInterruption) {
  Results later = results_with({});
  later.context.commit = "def5678";
  later.context.interrupted = true;
  const Merged merged = merge_results({{"a.json", results_with({})}, {"b.json", later}});
  EXPECT_THAT(merged.conflicts, ElementsAre("commit: abc1234 in a.json, def5678 in b.json"));
  EXPECT_TRUE(merged.results.context.interrupted);
}

TEST(Labels, HoldOnlyWhatTellsCasesApart) {
  Row twin = fused_row("m", 1, 1);
  EXPECT_EQ(case_labels({twin, fused_row("m", 8, 1)}).at(twin.case_name), "m n_tokens=1");
  twin.case_name = "wider";
  twin.params.set("n_embd", 128);
  EXPECT_EQ(case_labels({twin, fused_row("m", 1, 1)}).at("wider"), "m n_tokens=1 n_embd=128");
  twin.params.set("n_embd", 64);
  EXPECT_EQ(case_labels({twin, fused_row("m", 1, 1)}).at("wider"), "wider");
}

TEST(Markdown, LeadsWithTheSmallestAndLargestCaseSideBySide) {
  const Merged merged = merged_from({fused_row("m", 8, 2), fused_row("m", 64, 1.1), fused_row("m", 1, 4)},
                                    {fused_row("m", 1, 3, "vulkan"), fused_row("rare", 512, 9)});
  const Overview overview = make_overview(merged.results);
  EXPECT_THAT(markdown_report(merged, overview, true),
              AllOf(HasSubstr("| gate | m n_tokens=1 | unfused | 8.00 → 2.00 | 4.00× | 6.00 → 2.00 | 3.00× |\n"
                              "| gate | m n_tokens=64 | unfused | 141 → 128 | 1.10× |  |  |\n\n"),
                    Not(HasSubstr("rare"))));
  EXPECT_THAT(markdown_report(merged, overview, false), HasSubstr("rare n_tokens=512"));
  EXPECT_THROW(make_overview(merged.results, "eager"), UsageError);
}

TEST(Markdown, ShowsTheFastestPeerOfEachClassAndWhoWins) {
  const auto peer = [](const char* name, const char* met, double median) {
    Row row = timed_row("m", samples_around(median));
    row.variant = name, row.role = "user", row.version = "2.3", row.precision_met = met, row.nmse = 4e-6;
    return row;
  };
  Row wrong = peer("wrong", "f32", 1);
  wrong.status = Status::fail;
  const Merged merged =
      merged_from({timed_row("m", samples_around(10)), peer("coarse", "bf16", 5), peer("slow", "f32", 40),
                   peer("exact", "f32", 30), peer("level", "reduced", 10.05), wrong});
  EXPECT_THAT(
      markdown_report(merged, make_overview(merged.results), true),
      HasSubstr("|\n| gate | m n_tokens=1 | cuda | exact | 2.3 | f32 | 2.0e-03 | 30.0 | 10.0 | fused, 3.00× |  |\n"
                "| gate | m n_tokens=1 | cuda | level | 2.3 | reduced | 2.0e-03 | 10.1 | 10.0 | neither |  |\n"
                "| gate | m n_tokens=1 | cuda | coarse | 2.3 | bf16 | 2.0e-03 | 5.00 | 10.0 | peer, 2.00× |  |\n\n"));
}

TEST(Markdown, SaysWhoseKernelsATokenAndItsSharesRan) {
  const auto report = [](const char* backend, const char* level, const char* shares_against) {
    Results results = results_with({fused_row("m", 1, 4, backend)});
    TokenRow& token = results.model_view.emplace_back();
    token.model = "m", token.backend = backend, token.device = results.rows[0].device, token.mode = "graph";
    token.level = level, token.ops_against = shares_against;
    OpShare& share = token.ops.emplace_back();
    share.op = "gate", share.calls = 7, share.upstream_us = 30;
    const Merged merged = merge_results({{"a.json", results}});
    return markdown_report(merged, make_overview(merged.results), true);
  };
  EXPECT_THAT(report("cuda", "upstream", "upstream"),
              AllOf(HasSubstr("| graph | upstream, as we render it |"), HasSubstr("| 7 | as upstream | 30.0 |")));
  EXPECT_THAT(report("ggml", "upstream", "upstream"),
              AllOf(HasSubstr("| graph | upstream |"), HasSubstr("| 7 | in ggml | 30.0 |")));
  EXPECT_THAT(report("cuda", "deeper", "ggml"), HasSubstr("| 7 | in ggml | 30.0 |"));
  EXPECT_THAT(report("cuda", "deeper", "unfused"), HasSubstr("| 7 | unfused | 30.0 |"));
}

TEST(Markdown, LabelsTimesThatAreNotAGpus) {
  const Merged merged = merge_results({{"a.json", results_with({fused_row("m", 1, 4)}, DeviceKind::software)}});
  const Overview overview = make_overview(merged.results);
  EXPECT_THAT(markdown_report(merged, overview, true), HasSubstr("| cuda (not a GPU), µs |"));
  EXPECT_THAT(svg_chart(overview), HasSubstr("Card A (not a GPU)"));
}

TEST(Markdown, TextStaysText) {
  EXPECT_EQ(markdown_escaped("ssm_scan _x_ a|b\n[c](d) `e` \\ $f$ &lt;"),
            R"(ssm_scan \_x\_ a\|b \[c\](d) \`e\` \\ \$f\$ &amp;lt;)");
  EXPECT_THAT(markdown_escaped("@someone"), Not(HasSubstr("@s")));
}

TEST(Report, NoFormatLetsANameBecomeMarkup) {
  Row row = fused_row("</script><img>", 1, 4, "<img>");
  row.device = row.op = *row.baseline = *row.rival = "<img>";
  const Merged merged = merged_from({row});
  const Overview overview = make_overview(merged.results);
  EXPECT_THAT(html_report(merged, overview), AllOf(Not(HasSubstr("<img")), HasSubstr("\\u003cimg>")));
  EXPECT_THAT(svg_chart(overview), AllOf(Not(HasSubstr("<img")), HasSubstr("&lt;img&gt;")));
  EXPECT_THAT(markdown_report(merged, overview, false), AllOf(Not(HasSubstr("<img")), HasSubstr("&lt;img&gt;")));
}

TEST(Report, ADeviceWithNoSpeedupGetsNoEmptyBars) {
  Row unmatched = fused_row("m", 1, 4, "ggml");
  unmatched.speedup.reset();
  unmatched.rival_speedup.reset();
  const Merged merged = merged_from({fused_row("m", 1, 4), unmatched});
  const Overview overview = make_overview(merged.results);
  EXPECT_THAT(svg_chart(overview), AllOf(HasSubstr("cuda"), Not(HasSubstr("ggml"))));
  EXPECT_THAT(markdown_report(merged, overview, true), AllOf(HasSubstr("| ggml |"), Not(HasSubstr("ggml, µs"))));
}

TEST(Report, AChartNeedsSpeedups) {
  const Results results = results_with({checked_row("m")});
  EXPECT_THAT([&] { svg_chart(make_overview(results)); }, ThrowsMessage<UsageError>(HasSubstr("fusebench run")));
}

TEST(Table, AlignsByCharactersAndDisarmsEscapes) {
  const Table table{{{"name"}, {"µs", Table::Align::right}}, {{"\x1b[2J", "1.5"}, {"µ", "10000"}}};
  EXPECT_EQ(terminal_table(table), "name     µs\n?[2J    1.5\nµ     10000\n");
}

TEST(Outputs, NeverReplaceResults) {
  const auto folder = std::filesystem::path(testing::TempDir()) / ("fusebench-outputs-" + std::to_string(getpid()));
  std::filesystem::create_directories(folder);
  const std::string input = folder / "run.json";
  const std::string link = folder / "link";
  const std::string fresh = folder / "new";
  write_file(input, to_json(results_with({checked_row("m")})));
  std::filesystem::create_symlink(input, link);

  EXPECT_THROW(require_safe_outputs({{"--json", link}}, {input}), UsageError);
  EXPECT_THROW(require_safe_outputs({{"--html", input}}, {}), UsageError);
  EXPECT_THROW(require_safe_outputs({{"--html", fresh}, {"--csv", folder / "." / "new"}}, {input}), UsageError);
  EXPECT_THROW(require_safe_outputs({{"--html", folder / "absent" / "page"}}, {input}), UsageError);
  EXPECT_NO_THROW(require_safe_outputs({{"--html", fresh}, {"--csv", ""}, {"--svg", "/dev/null"}}, {input}));
  EXPECT_FALSE(std::filesystem::exists(fresh));
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace fusebench
