#include "bench/run/session.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "bench/check/shrink.hpp"
#include "bench/results/devices.hpp"
#include "bench/timing/figures.hpp"
#include "cases/file_case.hpp"
#include "core/files.hpp"
#include "core/host_memory.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

/// Not a variant: the row that stands for a tensor file's own answers.
const std::string kGivenAnswers = "expected";
/// A kernel that is plainly wrong fails hundreds of cases, and the first few searches say all there is to say.
constexpr int kMostSearches = 3;

/// A crash during the search must cost the search alone, so it is blamed on this name.
std::string search_of(const Variant& variant, const DeviceLink& link) {
  return name_on_side(variant.name, link.device().side) + ", at smaller sizes";
}

bool applies(const Variant& variant, const DeviceInfo& device) {
  return variant.backend.empty() || variant.backend == device.backend;
}

Row crashed(Row row, const std::string& reason) {
  row.status = Status::crashed;
  row.reason = reason;
  return row;
}

void set_trace(Row& row, const KernelTrace& trace) {
  if (trace.nodes > 0) row.nodes = trace.nodes, row.fusion_fired = trace.has_fused;
  std::vector<std::string> parts;
  for (auto kernel = trace.kernels.begin(); kernel != trace.kernels.end(); ++kernel) {
    const int64_t count = std::ranges::count(trace.kernels, *kernel);
    if (std::ranges::find(trace.kernels, *kernel) == kernel)
      parts.push_back(count > 1 ? fmt::format("{} × {}", count, *kernel) : *kernel);
  }
  if (!parts.empty()) row.kernels = fmt::to_string(fmt::join(parts, "; "));
}

std::string dump(const Problem& problem, uint64_t seed, const std::filesystem::path& directory) {
  const uint64_t tag = Random(seed).fork(problem.source().name()).bits(0);
  const auto path = directory / fmt::format("{}-{:012x}.safetensors", problem.source().op().name(), tag >> 16);
  write_file(path, serialize(file_from_problem(problem)));
  return path.string();
}

}  // namespace

Row blank_row(const Case& source, const std::string& variant, const DeviceInfo& device) {
  Row row;
  row.case_name = source.name();
  row.op = source.op().name();
  row.model = source.model();
  row.params = source.params();
  row.variant = variant;
  row.backend = device.backend;
  row.device = device.name;
  row.device_index = device.index;
  return row;
}

void require_memory(const Problem& problem, const DeviceInfo& device, const Chain* chain) {
  const auto require = [](int64_t needed, int64_t offered, const char* where) {
    if (needed > offered)
      throw Refusal(
          fmt::format("needs {} of {} memory, and there is {}", format_bytes(needed), where, format_bytes(offered)));
  };
  // Taken once, since this process keeps the pages that it frees.
  static const int64_t host_bytes = available_host_bytes();
  require(host_bytes_needed(problem, chain), host_bytes, "host");
  if (device.kind != DeviceKind::cpu)
    require((chain ? chain->arena() : problem.layout().arena).size(), device.memory_bytes, "device");
}

DeviceLink& Session::link(const DeviceInfo& device) {
  std::unique_ptr<DeviceLink>& link = links_[{device.backend, device.index, device.side}];
  try {
    if (!link) link = std::make_unique<DeviceLink>(open_backend(device, settings_.backends));
  } catch (const Unavailable& error) {
    throw DeviceError(error.what());
  }
  return *link;
}

TimingRig& Session::rig(const DeviceInfo& device) {
  DeviceLink& opened = link(device);
  if (const auto found = rigs_.find(&opened); found != rigs_.end()) return found->second;
  const bool has_siblings = std::ranges::count_if(settings_.devices, [&](const DeviceInfo& other) {
                              return other.backend == device.backend && other.side == device.side;
                            }) > 1;
  const std::string label = has_siblings ? fmt::format("{}:{}", device.backend, device.index) : device.backend;
  const GpuMonitor monitor(device, [this] { return gpu_processes(); });
  return rigs_.emplace(&opened, TimingRig{opened, name_on_side(label, device.side), monitor}).first->second;
}

std::set<int> Session::gpu_processes() const {
  std::set<int> processes;
  for (const auto& [name, link] : links_) {
    if (!link || link->device().kind != DeviceKind::gpu) continue;
    const std::vector<int> others = link->backend().processes();
    others.empty() ? void(processes.insert(getpid())) : processes.insert(others.begin(), others.end());
  }
  return processes;
}

Task Session::opening(const DeviceInfo& device) {
  const auto open = [this, &device](const Watchdog&, const Crashes&) {
    link(device);
    return Results();
  };
  const auto abandon = [](const std::string& reason) {
    Results results;
    results.rows.emplace_back().reason = reason;
    return results;
  };
  return {open, abandon};
}

Task Session::task(const Job& job, std::span<const DeviceInfo> sides) {
  const auto abandon = [this, &job, sides](const std::string& reason) {
    Results results;
    for (const DeviceInfo& device : sides) {
      for (const Variant& variant : job.variants) {
        if (applies(variant, device))
          add_untimed(crashed(blank_row(job.source, variant.name, device), reason), device, results);
      }
    }
    explain_failures(job, results);
    return results;
  };
  return {[this, &job, sides](const Watchdog& watchdog, const Crashes& crashes) {
            return run(job, sides, watchdog, crashes);
          },
          abandon};
}

Results Session::run(const Job& job, std::span<const DeviceInfo> sides, const Watchdog& watchdog,
                     const Crashes& crashes) {
  for (const DeviceInfo& device : sides) link(device);
  if (std::exchange(current_, &job) != &job) checker_.emplace(Problem(job.source, settings_.seed));

  Results results;
  std::vector<Entry> entries;
  for (const DeviceInfo& device : sides) {
    const auto announce = [&](const std::string& variant) {
      watchdog.running(variant.empty() ? "" : name_on_side(variant, device.side));
    };
    if (std::vector<Contender> contenders = check_all(job, link(device), watchdog, crashes, results);
        !contenders.empty())
      entries.push_back({rig(device), std::move(contenders), announce});
  }
  try {
    if (!entries.empty()) time_case(entries, checker_->key(), settings_.timing, results);
  } catch (const Refusal& refusal) {
    for (Entry& entry : entries) {
      for (Contender& contender : entry.contenders) {
        set_refusal(contender.row, refusal);
        add_untimed(contender.row, entry.rig.link.device(), results);
      }
    }
  }
  for (Row& row : results.rows) warn_if_doubtful(row, sides.front());
  watchdog.resting();
  judge_given_answers(job, sides.front(), results);
  explain_failures(job, results);
  return results;
}

std::vector<Contender> Session::check_all(const Job& job, DeviceLink& link, const Watchdog& watchdog,
                                          const Crashes& crashes, Results& results) {
  const DeviceInfo& device = link.device();
  std::vector<Contender> contenders;
  for (const Variant& variant : job.variants) {
    if (!applies(variant, device)) continue;
    Row row = blank_row(job.source, variant.name, device);
    row.role = name_of(variant.role);
    if (!variant.version.empty()) row.version = variant.version;
    if (!variant.preparation.empty()) row.preparation = variant.preparation;
    if (const auto crash = crashes.find(name_on_side(variant.name, device.side)); crash != crashes.end()) {
      row = crashed(row, crash->second);
    } else if (auto contender = examine(row, variant, link, watchdog);
               contender && settings_.depth == RunSettings::Depth::time && !job.source.is_near_miss) {
      contenders.push_back(std::move(*contender));
      continue;
    }
    if (row.status == Status::fail && !crashes.contains(search_of(variant, link)))
      add_smallest_case(row, job, variant, link, watchdog);
    job.source.is_near_miss ? results.rows.push_back(row) : add_untimed(row, device, results);
  }
  return contenders;
}

std::optional<Contender> Session::examine(Row& row, const Variant& variant, DeviceLink& link,
                                          const Watchdog& watchdog) {
  const Problem& problem = checker_->problem();
  const std::string suspect = name_on_side(variant.name, link.device().side);
  try {
    watchdog.resting();
    require_memory(problem, link.device());
    Chain chain(problem, variant, link.device().backend);
    require_memory(problem, link.device(), &chain);
    watchdog.running(suspect);
    link.require_support(chain.steps());
    const Allowance allowance = allowance_for(variant, chain, link.backend());
    row.precision = name_of(allowance.numerics.precision);
    row.status = Status::pass;
    if (settings_.depth == RunSettings::Depth::list) return std::nullopt;

    watchdog.resting();
    checker_->key().expectations();
    watchdog.running(suspect);
    const Verdict verdict = checker_->check(link, variant, chain, check_options(problem.source(), watchdog, suspect));
    set_verdict(row, verdict);
    row.launches = verdict.launches;
    if (const std::optional<KernelTrace> trace = link.backend().trace(chain.steps())) set_trace(row, *trace);
    row.graph_obstacle = verdict.graph_obstacle;
    const auto obstacle =
        chain.visits_host() ? "a trip to the host cannot be replayed from a graph" : row.graph_obstacle;
    if (!verdict.failure) return Contender{row, std::move(chain), allowance, obstacle, row.preparation.has_value()};
  } catch (const MissingCompiler& missing) {
    set_refusal(row, missing);
    // A gate that asks for no chain needs no compiler.
    row.outside_domain = !is_user_op(problem.source().op());
  } catch (const Refusal& refusal) {
    set_refusal(row, refusal);
  }
  return std::nullopt;
}

CheckOptions Session::check_options(const Case& source, const Watchdog& watchdog, const std::string& suspect) const {
  return {.repeats = std::max(settings_.repeats, source.min_repeats),
          .pdl = settings_.timing.pdl.value_or(true),
          .before_each_run = [&watchdog,
                              suspect](const std::string& circumstance) { watchdog.running(suspect, circumstance); },
          .before_judging = [&watchdog] { watchdog.resting(); }};
}

void Session::add_smallest_case(Row& row, const Job& job, const Variant& variant, DeviceLink& link,
                                const Watchdog& watchdog) {
  if (!settings_.shrinks || job.source.given ||
      ++searches_[row.op + "/" + row.backend + "/" + row.variant] > kMostSearches)
    return;
  const Params smaller = shrink(job.source, [&](const Case& candidate) {
    try {
      watchdog.running(search_of(variant, link));
      Checker checker(Problem(candidate, settings_.seed));
      const Chain chain(checker.problem(), variant, link.device().backend);
      link.require_support(chain.steps());
      return checker.check(link, variant, chain, check_options(candidate, watchdog, search_of(variant, link)))
          .failure.has_value();
    } catch (const Refusal&) {
      return false;
    }
  });
  if (smaller == Params()) return;
  row.smallest_case = job.source.with(smaller).name();
  row.smallest_replay = replay_command(job, row, smaller);
}

void Session::judge_given_answers(const Job& job, const DeviceInfo& device, Results& results) {
  const auto is_first = [&](const DeviceInfo& first) {
    return first.backend == device.backend && first.index == device.index;
  };
  if (settings_.depth == RunSettings::Depth::list || (!settings_.devices.empty() && !is_first(settings_.devices[0])))
    return;
  const Verdict verdict = checker_->key().judge_given_answers();
  if (!verdict.failure) return;
  Row& row = results.rows.emplace_back(blank_row(job.source, kGivenAnswers, device));
  row.precision = name_of(job.source.given->numerics.precision);
  set_verdict(row, verdict);
}

std::string Session::replay_command(const Job& job, const Row& row, const Params& changes) const {
  const auto device = std::ranges::find(settings_.devices, row.device, &DeviceInfo::name);
  const std::string build =
      row.backend == "ggml" && device != settings_.devices.end() ? settings_.backends.ggml.flags(device->side) : "";
  return fmt::format("{} {}{} --backend {} --device {}{}", settings_.replay_command, job.selected_by(changes), build,
                     row.backend, row.device_index.value_or(0),
                     row.variant == kGivenAnswers ? "" : " --variant " + shell_quoted(row.variant));
}

void Session::add_untimed(const Row& row, const DeviceInfo& device, Results& results) const {
  if (settings_.depth != RunSettings::Depth::time) return results.rows.push_back(row);
  for (const Mode mode : settings_.timing.modes) {
    for (const Cache cache : caches_for(device, settings_.timing)) {
      Row& added = results.rows.emplace_back(row);
      added.mode = name_of(mode);
      added.cache = name_of(cache);
    }
  }
}

void Session::explain_failures(const Job& job, Results& results) const {
  std::string dumped;
  // The parent has no checker, and must not start the threads that would make one.
  if (!settings_.dump_directory.empty() && checker_ && std::ranges::any_of(results.rows, &Row::went_wrong)) {
    dumped = "; its inputs are in " + dump(checker_->problem(), settings_.seed, settings_.dump_directory);
  }
  for (Row& row : results.rows) {
    if (!row.went_wrong()) continue;
    row.reason = row.reason.value_or("") + dumped;
    row.replay = replay_command(job, row);
  }
}

}  // namespace fusebench
