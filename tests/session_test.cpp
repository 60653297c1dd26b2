// Misbehaving kernels, through the worker, the checker and the timer together.
#include "bench/run/session.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <filesystem>

#include "bench/check/shrink.hpp"
#include "bench/cli/request.hpp"
#include "cases/file_case.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "twins/twins.hpp"

namespace fusebench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void sound_gate(Step step, std::byte* base) {
  step.kernel = "hc_post_gate";
  run_bundled(step, base);
}

class SessionTest : public testing::Test {
 protected:
  /// Two cases, each with `fused` running `kernel`, and with a sound `unfused`.
  Results run(const cpu::Kernel& kernel) {
    settings.backends.cpu_kernels["suspect"] = kernel;
    const Op& op = find_op("hc_post_gate");
    const std::vector<Variant> variants = {single_launch("fused", Role::fused, "suspect", {"scale_in", "scale_out"}),
                                           op.variants()[1]};
    const std::vector<Job> jobs = {{Case(op, "test", {{"n_embd", 8}}), variants, "--first"},
                                   {Case(op, "test", {{"n_embd", 12}}), variants, "--second"}};
    const DeviceInfo device = cpu::device();
    Session session(settings);
    Results all;
    all.context.interrupted =
        !supervise({session.task(jobs[0], {&device, 1}), session.task(jobs[1], {&device, 1})}, settings.timeout_seconds,
                   [&](size_t, const Results& more) {
                     all.rows.insert(all.rows.end(), more.rows.begin(), more.rows.end());
                     all.benchmarks.insert(all.benchmarks.end(), more.benchmarks.begin(), more.benchmarks.end());
                   });
    return all;
  }

  void also_time() {
    settings.depth = RunSettings::Depth::time;
    settings.timing.modes = {Mode::graph};
    settings.timing.repetitions = 3;
  }

  static std::vector<Status> statuses(const Results& results) {
    std::vector<Status> all;
    all.reserve(results.rows.size());
    for (const Row& row : results.rows) all.push_back(row.status);
    return all;
  }

  RunSettings settings;
};

TEST_F(SessionTest, ACrashCostsOnlyItsOwnRows) {
  const Results results = run([](const Step&, std::byte*) { std::raise(SIGKILL); });
  ASSERT_THAT(statuses(results), ElementsAre(Status::crashed, Status::pass, Status::crashed, Status::pass));
  EXPECT_THAT(*results.rows[0].reason, HasSubstr("signal 9"));
  EXPECT_THAT(*results.rows[2].replay,
              testing::ContainsRegex("--second --filter .*n_embd=12.* --backend cpu --device 0 --variant fused"));
  EXPECT_EQ(exit_code_for(results.rows, false, true), kWrongResult);
}

TEST_F(SessionTest, ALostDeviceIsACrash) {
  const Results results = run([](const Step&, std::byte*) { throw DeviceError("device lost"); });
  ASSERT_THAT(statuses(results), ElementsAre(Status::crashed, Status::pass, Status::crashed, Status::pass));
  EXPECT_EQ(results.rows[0].reason, "device lost");
}

TEST_F(SessionTest, AHangIsCutShort) {
  settings.timeout_seconds = 2;
  const Results results = run([](const Step& step, std::byte* base) {
    while (step["x"].columns() == 8) pause();
    sound_gate(step, base);
  });
  ASSERT_THAT(statuses(results), ElementsAre(Status::crashed, Status::pass, Status::pass, Status::pass));
  EXPECT_THAT(*results.rows[0].reason, HasSubstr("hung"));
}

TEST_F(SessionTest, AWrongResultGetsNoTimeAndItsInputsAreDumped) {
  also_time();
  settings.dump_directory = testing::TempDir();
  const Results results = run([](const Step&, std::byte*) {});
  const Row& wrong = results.rows.at(0);
  ASSERT_EQ(wrong.status, Status::fail);
  EXPECT_FALSE(wrong.median_us || wrong.speedup);
  EXPECT_TRUE(results.rows.at(1).median_us);

  const std::string path = wrong.reason->substr(wrong.reason->find(settings.dump_directory));
  EXPECT_THAT(parse_tensor_file(read_file(path)).tensors.at("x").shape, ElementsAre(1, 8));
  std::filesystem::remove(path);
}

TEST_F(SessionTest, AKernelThatIdlesOnceCheckedLosesItsTime) {
  also_time();
  const Results results = run([](const Step& step, std::byte* base) {
    constexpr int kCallsInACheck = 4;
    static std::map<int64_t, int> calls;
    if (++calls[step["x"].columns()] <= kCallsInACheck) sound_gate(step, base);
  });
  ASSERT_THAT(statuses(results), ElementsAre(Status::fail, Status::pass, Status::fail, Status::pass));
  EXPECT_THAT(*results.rows[0].reason, HasSubstr("replayed for timing"));
  EXPECT_FALSE(results.rows[0].median_us);
  EXPECT_THAT(results.benchmarks, testing::Each(HasSubstr("/unfused/")));
}

TEST_F(SessionTest, TheCircumstancesAreNotBlamedForAFailureThatDoesNotRecur) {
  for (const int wrong_call : {2, 3}) {
    const Results results = run([wrong_call](const Step& step, std::byte* base) {
      static int calls = 0;
      if (++calls != wrong_call) sound_gate(step, base);
    });
    EXPECT_THAT(results.rows.at(0).reason.value_or(""), HasSubstr("may have a race")) << wrong_call;
  }
}

TEST_F(SessionTest, TheCircumstancesAreBlamedForAFailureThatRecurs) {
  const Results results = run([](const Step& step, std::byte* base) {
    if (std::isnan(*reinterpret_cast<const float*>(base + step["out"].offset))) sound_gate(step, base);
  });
  EXPECT_THAT(results.rows.at(0).reason.value_or(""), HasSubstr("when its outputs hold an earlier answer"));
}

TEST_F(SessionTest, AFailureIsShrunkAndACrashOnTheWayCostsOnlyTheSearch) {
  static bool crashes_when_small = false;
  const auto skips_from_column_5 = [](Step step, std::byte* base) {
    if (crashes_when_small && step["x"].columns() < 8) std::raise(SIGKILL);
    for (const char* name : {"x", "residual", "out"})
      step[name].shape.back() = std::min<int64_t>(step[name].columns(), 5);
    sound_gate(step, base);
  };
  const Row row = run(skips_from_column_5).rows.at(2);
  EXPECT_THAT(*row.reason, HasSubstr("only in columns from 5 on (the last 7); all hold poison"));
  EXPECT_THAT(row.smallest_case.value_or(""), HasSubstr("hc=1,n_embd=6,n_tokens=1"));
  EXPECT_THAT(row.smallest_replay.value_or(""), HasSubstr("--second --set hc=1 --set n_embd=6 --filter"));

  crashes_when_small = true;
  const Row unshrunk = run(skips_from_column_5).rows.at(2);
  EXPECT_EQ(unshrunk.reason, row.reason);
  EXPECT_FALSE(unshrunk.smallest_case);
}

TEST(Shrink, ReturnsToASizeThatAnotherHeldUp) {
  const Params smaller = shrink(Case(find_op("moe_route"), "test", {{"n_expert", 64}, {"k", 8}}),
                                [](const Case& candidate) { return candidate.params().integer("k") >= 2; });
  EXPECT_EQ(smaller.integer("k"), 2);
  EXPECT_EQ(smaller.integer("n_expert"), 2);
}

TEST_F(SessionTest, SavingsFollowFromTheRowsOwnFigures) {
  also_time();
  // Slow enough that the difference is never noise.
  const Results results = run([](const Step& step, std::byte* base) {
    usleep(2000);
    sound_gate(step, base);
  });
  const Row& fused = results.rows.at(0);
  const Row& unfused = results.rows.at(1);
  ASSERT_EQ(fused.baseline, "unfused");
  EXPECT_EQ(fused.samples_us.size(), 3);
  EXPECT_DOUBLE_EQ(*fused.speedup, *unfused.median_us / *fused.median_us);
  EXPECT_DOUBLE_EQ(*fused.launch_saved_us, 3 * *fused.empty_launch_us);
  EXPECT_EQ(fused.bytes, 4 * (8 + 32 + 4 + 32));
  EXPECT_EQ(fused.warning, "not a GPU's time");
}

TEST(ExitCode, SkippingEverythingIsNoSuccess) {
  Row refused;
  Row passed;
  passed.status = Status::pass;
  EXPECT_EQ(exit_code_for({refused}, false, false), kNothingRan);
  EXPECT_EQ(exit_code_for({refused, passed}, false, false), kSuccess);
  EXPECT_EQ(exit_code_for({refused, passed}, true, false), kWrongResult);
  EXPECT_EQ(exit_code_for({passed}, false, true), kNothingRan);
  refused.outside_domain = true;
  EXPECT_EQ(exit_code_for({refused, passed}, true, false), kSuccess);
}

}  // namespace
}  // namespace fusebench
