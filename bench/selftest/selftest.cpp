#include "bench/selftest/selftest.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/selftest/twins.hpp"
#include "bench/selftest/upstream_rule.hpp"
#include "cases/suites.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

/// Small ones first, so that few twins meet the large.
std::vector<Case> cases_for(const std::string& op) {
  std::vector<Case> cases;
  for (const char* suite : {"smoke", "edge"}) {
    std::ranges::copy_if(suite_cases(suite), std::back_inserter(cases),
                         [&](const Case& one) { return one.op().name() == op; });
  }
  std::stable_partition(cases.begin(), cases.end(),
                        [](const Case& one) { return one.op().traffic(one.params()).total() < kMiB; });
  return cases;
}

Row outcome(Status status, std::string reason, std::string case_name = {}) {
  Row row;
  row.status = status;
  row.reason = std::move(reason);
  row.case_name = std::move(case_name);
  return row;
}

/// `pass` if a case fails the broken twin and passes the sound one. The reason is the checker's.
Row hunt(const Twin& twin, DeviceLink& link, const Watchdog& watchdog, const Crashes& crashes) {
  for (const Case& source : cases_for(twin.op)) {
    try {
      Checker checker(Problem(source, 0));
      const Problem& problem = checker.problem();
      if (link.device().kind != DeviceKind::cpu)
        require_memory(problem, {}, problem.layout().arena.size(), link.device());
      const auto failure_of = [&](const Variant& variant) {
        return checker.check(link, Chain(problem, variant), {.repeats = std::min(source.min_repeats, 3)}).failure;
      };
      watchdog.running(source.name());
      const auto failure = crashes.contains(source.name()) ? crashes.at(source.name()) : failure_of(twin.broken);
      if (!failure) continue;
      watchdog.running("");
      if (const auto own = failure_of(twin.sound))
        return outcome(Status::fail, "it fails even without its fault: " + *own, source.name());
      return outcome(Status::pass, *failure, source.name());
    } catch (const Refusal&) {
      continue;
    }
  }
  return outcome(Status::fail, "every case passed it");
}

/// Two rows: our verdict on the twin, then upstream's.
Task trial(const Twin& twin, Session& session, const DeviceInfo& device) {
  const auto run = [&](const Watchdog& watchdog, const Crashes& crashes) {
    DeviceLink& link = session.link(device);
    Results results;
    results.rows.push_back(hunt(twin, link, watchdog, crashes));
    watchdog.running("upstream");
    const bool caught = crashes.contains("upstream") || upstream_rule_catches(find_op(twin.op), twin.broken, link);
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
  const std::vector<std::string> known = {"cpu", "vulkan"};
  std::vector<std::string> names;
  names.reserve(backends.size());
  for (const std::string& typed : backends) names.push_back(match_name("backend with broken twins", typed, known));
  const DeviceChoice choice = choose_devices(names.empty() ? known : names, devices);
  for (const std::string& reason : choice.missing) fmt::print("skipped, so not tested: the twins on {}\n", reason);

  const Twins twins;
  RunSettings settings;
  settings.backends = twins.backends();
  Session session(settings);
  std::vector<const Twin*> tried;
  std::vector<Task> tasks;
  for (const Twin& twin : twins.all()) {
    const auto device = std::ranges::find(choice.devices, twin.backend, &DeviceInfo::backend);
    if (device == choice.devices.end()) continue;
    tried.push_back(&twin);
    tasks.push_back(trial(twin, session, *device));
  }

  size_t caught = 0;
  size_t caught_upstream = 0;
  const bool finished = supervise(tasks, settings.timeout_seconds, [&](size_t index, const Results& results) {
    const Twin& twin = *tried[index];
    const Row& ours = results.rows.at(0);
    const bool upstream = results.rows.at(1).status == Status::pass;
    caught += ours.status == Status::pass;
    caught_upstream += upstream;
    fmt::print("{:<7} {:<64} upstream's rule: {}\n        by {}\n        {}\n",
               ours.status == Status::pass ? "caught" : "MISSED",
               fmt::format("{}{}: {}", twin.op, twin.backend == "vulkan" ? " (shader)" : "", twin.fault),
               upstream ? "catches it" : "misses it", ours.case_name.empty() ? "no case" : ours.case_name,
               ours.reason.value_or(""));
    std::fflush(stdout);
  });
  if (!finished) return kInterrupted;
  fmt::print(
      "\nCaught {} of {} broken implementations. Upstream's rule (its NMSE limit, on its input ranges) catches {}.\n",
      caught, tasks.size(), caught_upstream);
  if (caught < tasks.size()) return kWrongResult;
  return tasks.empty() || (!names.empty() && !choice.missing.empty()) ? kNothingRan : kSuccess;
}

}  // namespace fusebench
