#include "bench/run/session.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "bench/timing/figures.hpp"
#include "cases/file_case.hpp"
#include "core/files.hpp"
#include "core/host_memory.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

bool applies(const Variant& variant, const DeviceInfo& device) {
  return variant.backend.empty() || variant.backend == device.backend;
}

bool went_wrong(const Row& row) { return row.status == Status::fail || row.status == Status::crashed; }

Row crashed(Row row, const std::string& reason) {
  row.status = Status::crashed;
  row.reason = reason;
  return row;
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
  return row;
}

Precision precision_of(const Variant& variant, const Chain& chain, const Backend& backend) {
  Precision precision = variant.precision;
  for (const Step& step : chain.steps()) precision = std::max(precision, backend.precision(step));
  return precision;
}

void require_memory(const Problem& problem, const std::vector<View>& scratch, int64_t device_bytes,
                    const DeviceInfo& device) {
  const auto require = [](int64_t needed, int64_t offered, const char* where) {
    if (needed > offered)
      throw Refusal(
          fmt::format("needs {} of {} memory, and there is {}", format_bytes(needed), where, format_bytes(offered)));
  };
  // Taken once, since this process keeps the pages that it frees.
  static const int64_t host_bytes = available_host_bytes();
  require(host_bytes_needed(problem, scratch), host_bytes, "host");
  if (device.kind != DeviceKind::cpu) require(device_bytes, device.memory_bytes, "device");
}

DeviceLink& Session::link(const DeviceInfo& device) {
  std::unique_ptr<DeviceLink>& link = links_[{device.backend, device.index}];
  try {
    if (!link) link = std::make_unique<DeviceLink>(open_backend(device, settings_.backends));
  } catch (const Unavailable& error) {
    throw DeviceError(error.what());  // it opened before the run, so it has been lost since
  }
  return *link;
}

Waker& Session::waker(const DeviceInfo& device) {
  const DeviceLink& opened = link(device);
  return wakers_.try_emplace(&opened, opened.backend()).first->second;
}

Task Session::task(const Job& job, const DeviceInfo& device) {
  const auto abandon = [this, &job, &device](const std::string& reason) {
    Results results;
    for (const Variant& variant : job.variants) {
      if (applies(variant, device))
        add_untimed(crashed(blank_row(job.source, variant.name, device), reason), device, results);
    }
    explain_failures(job, device, results);
    return results;
  };
  return {[this, &job, &device](const Watchdog& watchdog, const Crashes& crashes) {
            return run(job, device, watchdog, crashes);
          },
          abandon};
}

Results Session::run(const Job& job, const DeviceInfo& device, const Watchdog& watchdog, const Crashes& crashes) {
  DeviceLink& opened = link(device);
  if (std::exchange(current_, &job) != &job) checker_.emplace(Problem(job.source, settings_.seed));

  Results results;
  std::vector<Contender> contenders;
  for (const Variant& variant : job.variants) {
    if (!applies(variant, device)) continue;
    Row row = blank_row(job.source, variant.name, device);
    if (crashes.contains(variant.name)) {
      row = crashed(row, crashes.at(variant.name));
    } else if (auto contender = examine(row, variant, opened, watchdog);
               contender && settings_.depth == RunSettings::Depth::time) {
      contenders.push_back(std::move(*contender));
      continue;
    }
    add_untimed(row, device, results);
  }
  try {
    if (!contenders.empty())
      time_case(
          opened, waker(device), *checker_, contenders, settings_.timing,
          [&](const std::string& variant) { watchdog.running(variant); }, results);
  } catch (const Refusal& refusal) {
    for (Contender& contender : contenders) {
      set_refusal(contender.row, refusal);
      add_untimed(contender.row, device, results);
    }
  }
  for (Row& row : results.rows) warn_if_doubtful(row, device);
  watchdog.resting();
  explain_failures(job, device, results);
  return results;
}

std::optional<Contender> Session::examine(Row& row, const Variant& variant, DeviceLink& link,
                                          const Watchdog& watchdog) {
  const Problem& problem = checker_->problem();
  const auto announce = [&] { watchdog.running(variant.name); };
  try {
    watchdog.resting();
    require_memory(problem, {}, problem.layout().arena.size(), link.device());
    Chain chain(problem, variant);
    require_memory(problem, chain.scratch_views(), chain.memory_bytes(), link.device());
    announce();
    link.require_support(chain.steps());
    const Precision precision = precision_of(variant, chain, link.backend());
    row.precision = precision == Precision::f32 ? "f32" : "reduced";
    row.status = Status::pass;
    if (settings_.depth == RunSettings::Depth::list) return std::nullopt;

    watchdog.resting();
    checker_->expectations();
    announce();
    Verdict verdict = checker_->check(link, chain,
                                      {.precision = precision,
                                       .repeats = std::max(settings_.repeats, problem.source().min_repeats),
                                       .pdl = settings_.timing.pdl.value_or(true),
                                       .before_each_run = announce});
    if (const Verdict given = checker_->judge_given_answers(); given.failure) verdict.merge(given);
    set_verdict(row, verdict);
    row.launches = verdict.launches;
    if (!verdict.failure) return Contender{row, std::move(chain), precision};
  } catch (const Refusal& refusal) {
    set_refusal(row, refusal);
  }
  return std::nullopt;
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

void Session::explain_failures(const Job& job, const DeviceInfo& device, Results& results) const {
  std::string dumped;
  // The parent has no checker, and must not start the threads that would make one.
  if (!settings_.dump_directory.empty() && checker_ && std::ranges::any_of(results.rows, went_wrong)) {
    dumped = "; its inputs are in " + dump(checker_->problem(), settings_.seed, settings_.dump_directory);
  }
  for (Row& row : results.rows) {
    if (!went_wrong(row)) continue;
    row.reason = row.reason.value_or("") + dumped;
    row.replay = fmt::format("{} {} --backend {} --device {} --variant {}", settings_.replay_command, job.selected_by,
                             device.backend, device.index, shell_quoted(row.variant));
  }
}

}  // namespace fusebench
