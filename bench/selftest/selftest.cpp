#include "bench/selftest/selftest.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/selftest/upstream_rule.hpp"
#include "cases/suites.hpp"
#include "core/errors.hpp"
#include "core/output.hpp"
#include "core/text.hpp"
#include "twins/twins.hpp"

namespace fusebench {
namespace {

/// Of the cases that every right kernel is put to.
constexpr int64_t kMostCost = 1'000'000;

int64_t cost_of(const Case& source) {
  const Work work = source.op().work(source.params());
  return work.bytes() + work.multiply_adds;
}

/// `smoke`, then `edge` from the cheapest on, so that few twins meet the large cases.
std::vector<Case> cases_for(const Twin& twin) {
  if (twin.broken && twin.size != Params()) return {Case(find_op(twin.op), "selftest", twin.size)};
  std::vector<Case> cases;
  for (const char* suite : {"smoke", "edge"})
    std::ranges::move(suite_cases(suite, known_models(), {twin.op}), std::back_inserter(cases));
  for (Case& one : cases) one = one.with(twin.size);
  std::ranges::stable_sort(cases, {}, [](const Case& one) { return one.model() == "edge" ? cost_of(one) : 0; });
  if (!twin.broken) std::erase_if(cases, [](const Case& one) { return cost_of(one) > kMostCost; });
  return cases;
}

/// Upstream's tool calls no plug-ins, so there is no saying what it would make of their streams.
bool has_upstream_verdict(const Twin& twin) {
  return twin.broken && twin.backend != "cuda" && registry<UpstreamTest>().contains(twin.op);
}

std::string describe(const Twin& twin, const Row& ours, bool upstream_catches) {
  const bool is_right = ours.status == Status::pass;
  const char* kind = twin.backend == "vulkan" ? " (shader)" : twin.backend == "cuda" ? " (CUDA plug-in)" : "";
  const std::string title = fmt::format("{}{}: {}", twin.op, kind, twin.fault);
  if (!twin.broken && is_right) return fmt::format("passed  {}, {}\n", title, ours.reason.value_or(""));
  return fmt::format("{:<7} {}{}\n        by {}\n        {}\n",
                     !twin.broken ? "FAILED"
                     : is_right   ? "caught"
                                  : "MISSED",
                     has_upstream_verdict(twin) ? fmt::format("{:<64} upstream's rule: ", title) : title,
                     !has_upstream_verdict(twin) ? ""
                     : upstream_catches          ? "catches it"
                                                 : "misses it",
                     ours.case_name.empty() ? "no case" : ours.case_name, ours.reason.value_or(""));
}

struct Score {
  int64_t right = 0;
  int64_t tried = 0;

  void add(bool is_right) { right += is_right, ++tried; }
};

Row outcome(Status status, std::string reason, std::string case_name = {}) {
  Row row;
  row.status = status;
  row.reason = std::move(reason);
  row.case_name = std::move(case_name);
  return row;
}

/// The reason why `check`, or for a timed twin `run`, rejects the variant on this case. Throws Refusal.
std::optional<std::string> failure_of(const Variant& variant, bool is_timed, Checker& checker, TimingRig& rig,
                                      const CheckOptions& options) {
  const Problem& problem = checker.problem();
  if (rig.link.device().kind != DeviceKind::cpu) require_memory(problem, rig.link.device());
  const Chain chain(problem, variant);
  const Verdict verdict = checker.check(rig.link, variant, chain, options);
  if (verdict.failure || !is_timed) return verdict.failure;
  Results timed;
  const Contender contender{blank_row(problem.source(), variant.name, rig.link.device()), chain, {variant.numerics}};
  time_case({{rig, {contender}, [](const std::string&) {}}}, checker.key(),
            {.modes = {Mode::graph}, .caches = {Cache::warm}, .pdl = true, .repetitions = 3}, timed);
  return timed.rows.at(0).reason;
}

/// `pass` if a case fails the broken twin and passes the sound one; with no broken twin, if every case passes.
Row hunt(const Twin& twin, TimingRig& rig, const Watchdog& watchdog, const Crashes& crashes) {
  int64_t passed = 0;
  for (const Case& source : cases_for(twin)) {
    try {
      Checker checker(Problem(source, 0));
      const auto failure_as = [&](const Variant& variant, const std::string& suspect) {
        watchdog.running(suspect);
        const auto announce = [&](const std::string& circumstance) { watchdog.running(suspect, circumstance); };
        return failure_of(variant, twin.is_timed, checker, rig,
                          {.repeats = std::min(source.min_repeats, 3), .before_each_run = announce});
      };
      std::optional<std::string> failure;
      if (twin.broken) {
        failure = crashes.contains(source.name()) ? crashes.at(source.name()) : failure_as(*twin.broken, source.name());
        if (!failure) continue;
      }
      if (const auto own = failure_as(twin.sound, ""))
        return outcome(Status::fail, "it fails though it has no fault: " + *own, source.name());
      if (failure) return outcome(Status::pass, *failure, source.name());
      ++passed;
    } catch (const Refusal&) {
      continue;
    }
  }
  if (!twin.broken && passed > 0) return outcome(Status::pass, fmt::format("in {} cases", passed));
  return outcome(Status::fail, "every case passed it");
}

/// Two rows: our verdict on the twin, then upstream's.
Task trial(const Twin& twin, Session& session, const DeviceInfo& device) {
  const auto run = [&](const Watchdog& watchdog, const Crashes& crashes) {
    TimingRig& rig = session.rig(device);
    Results results;
    results.rows.push_back(hunt(twin, rig, watchdog, crashes));
    watchdog.running("upstream");
    const bool caught = has_upstream_verdict(twin) && (crashes.contains("upstream") ||
                                                       upstream_rule_catches(find_op(twin.op), *twin.broken, rig.link));
    results.rows.push_back(outcome(caught ? Status::pass : Status::fail, ""));
    return results;
  };
  const auto abandon = [](const std::string& reason) {
    Results results;
    results.rows = {outcome(Status::crashed, reason), outcome(Status::crashed, reason)};
    return results;
  };
  return {run, abandon};
}

}  // namespace

ExitCode run_selftest(const std::vector<std::string>& backends, const std::vector<std::string>& devices) {
  const std::vector<std::string> known = {"cpu", "cuda", "vulkan"};
  std::vector<std::string> names;
  names.reserve(backends.size());
  for (const std::string& typed : backends) names.push_back(match_name("backend with broken twins", typed, known));
  const DeviceChoice choice = choose_devices(names.empty() ? known : names, devices);
  for (const std::string& reason : choice.missing)
    print(fmt::format("skipped, so not tested: the twins on {}\n", reason));

  const Twins twins;
  RunSettings settings;
  settings.backends = twins.backends();
  Session session(settings);
  std::vector<const Twin*> tried;
  std::vector<Task> tasks;
  for (const Twin& twin : twins.all()) {
    const auto device = std::ranges::find(choice.devices, twin.backend, &DeviceInfo::backend);
    if (device == choice.devices.end() || (twin.needs_pdl && !device->has_pdl)) continue;
    tried.push_back(&twin);
    tasks.push_back(trial(twin, session, *device));
  }

  Score caught, passed, caught_upstream;
  const bool finished = supervise(tasks, settings.timeout_seconds, [&](size_t index, const Results& results) {
    const Twin& twin = *tried[index];
    const bool upstream = results.rows.at(1).status == Status::pass;
    (twin.broken ? caught : passed).add(results.rows.at(0).status == Status::pass);
    if (has_upstream_verdict(twin)) caught_upstream.add(upstream);
    print(describe(twin, results.rows.at(0), upstream));
  });
  if (!finished) return kInterrupted;
  print(fmt::format("\nCaught {} of {} broken implementations, and passed {} of {} unusual but right ones.\n",
                    caught.right, caught.tried, passed.right, passed.tried));
  if (caught_upstream.tried > 0) {
    print(fmt::format("Upstream's rule (its NMSE limit, on its input ranges) catches {} of the {} that it could run.\n",
                      caught_upstream.right, caught_upstream.tried));
  }
  if (caught.right < caught.tried || passed.right < passed.tried) return kWrongResult;
  return tasks.empty() || (!names.empty() && !choice.missing.empty()) ? kNothingRan : kSuccess;
}

}  // namespace fusebench
