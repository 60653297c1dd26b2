#include "bench/cli/request.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "bench/cli/terminal.hpp"
#include "bench/cli/version.hpp"
#include "bench/results/rivals.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/output.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

namespace fs = std::filesystem;
using Depth = RunSettings::Depth;

void require_output_paths(const Request& request) {
  request.outputs.require_usable(input_paths(request.selection.inputs));
  if (const fs::path directory = request.settings.dump_directory; !directory.empty()) {
    std::error_code error;
    fs::create_directories(directory, error);
    if (error) throw UsageError(fmt::format("cannot create '{}': {}", directory.string(), error.message()));
    require_writable(directory / "case.safetensors");
  }
}

/// A suite's case that does not fit is an `unsupported` row; sizes that the user chose are a mistake to stop at.
void require_chosen_sizes_fit(const Request& request, const std::vector<Job>& jobs,
                              const std::vector<DeviceInfo>& devices) {
  for (const Job& job : jobs) {
    const Problem problem(job.source, request.settings.seed);
    if ((request.selection.sets.empty() && !job.source.given) || job.source.params().text("layout") == "far") continue;
    try {
      for (const DeviceInfo& device : devices) require_memory(problem, device);
    } catch (const Refusal& refusal) {
      throw UsageError(fmt::format("{} {}; use smaller sizes", job.source.name(), refusal.what()));
    }
  }
}

/// Devices that cannot run the one cache state that was asked for are missing, for this purpose.
void drop_warm_only_devices(const Request& request, DeviceChoice& choice) {
  std::erase_if(choice.devices, [&](const DeviceInfo& device) {
    if (request.settings.depth != Depth::time || !caches_for(device, request.settings.timing).empty()) return false;
    choice.missing.push_back(
        fmt::format("{}: {} is no GPU, and runs warm only; add warm to --cache", device.backend, device.name));
    return true;
  });
}

/// The view takes a `--set` that has one value, and leaves a sweep to the cases.
ModelViewSettings view_settings(const Request& request) {
  ModelViewSettings view = request.view;
  for (const std::string& setting : request.selection.sets) {
    for (const Op* op : all_ops()) {
      if (const auto values = overrides_for(*op, {setting}); values.size() == 1)
        view.overrides = view.overrides.with(values[0]);
    }
  }
  return view;
}

void append(Results& results, Results more) {
  std::ranges::move(more.rows, std::back_inserter(results.rows));
  std::ranges::move(more.model_view, std::back_inserter(results.model_view));
  if (!more.benchmarks.empty() && results.benchmarks.empty()) results.benchmark_context = more.benchmark_context;
  std::ranges::move(more.benchmarks, std::back_inserter(results.benchmarks));
}

bool has_wrong_rows(const std::vector<Row>& rows) { return exit_code_for(rows, false, false) == kWrongResult; }

/// Runs the tasks. Rows are saved before they are shown, so whatever was seen is in the files however the run ends.
void run_tasks(const Request& request, const std::vector<Task>& tasks, const std::vector<std::string>& labels,
               Terminal& terminal, Results& results) {
  struct FirstFailure : std::exception {};
  ResultSaver saver(request.outputs);
  std::vector<std::vector<Row>> unshown;
  size_t done = 0;
  const auto show = [&] {
    for (const std::vector<Row>& rows : std::exchange(unshown, {})) terminal.show_rows(rows);
    if (done < tasks.size()) terminal.show_progress(done, tasks.size(), labels[done]);
  };
  const auto save_and_show = [&] {
    if (!unshown.empty() && saver.save_if_due(results)) show();
  };
  const auto take = [&](size_t task, Results more) {
    done = task + 1;
    const bool stops = request.fails_fast && done < tasks.size() && has_wrong_rows(more.rows);
    unshown.push_back(more.rows);
    append(results, std::move(more));
    if (stops) throw FirstFailure();
    save_and_show();
  };
  const auto finish = [&] {
    set_rivals(results.rows);
    saver.save(results);
  };

  results.context.interrupted = true;
  show();
  try {
    results.context.interrupted = !supervise(tasks, request.settings.timeout_seconds, take, save_and_show);
  } catch (const FirstFailure&) {
    warn("--fail-fast: stopping at the first failure");
  } catch (const std::exception&) {
    if (!results.rows.empty()) finish();
    throw;
  }
  finish();
  show();
}

Results run_all(const Request& request, const std::vector<Job>& jobs, const std::vector<Model>& viewed,
                const std::vector<DeviceInfo>& devices) {
  Results results;
  results.context = {.date = fmt::format("{:%FT%T}+00:00", fmt::gmtime(std::time(nullptr))),
                     .version = kVersion,
                     .commit = kCommit,
                     .command = request.command,
                     .seed = request.settings.seed,
                     .devices = devices};
  Session session(request.settings);
  const ModelViewSettings view = view_settings(request);
  std::vector<Task> tasks;
  std::vector<std::string> labels;
  for (const Job& job : jobs) {
    for (const DeviceInfo& device : devices) {
      tasks.push_back(session.task(job, device));
      labels.push_back(device.backend + " " + job.source.name());
    }
  }
  for (const Model& model : viewed) {
    for (const DeviceInfo& device : devices) {
      tasks.push_back(model_view_task(session, model, device, view));
      labels.push_back(device.backend + " one token of " + model.name);
    }
  }

  Terminal terminal(request.settings.depth, devices, jobs.size());
  terminal.show_devices();
  run_tasks(request, tasks, labels, terminal, results);
  terminal.show_summary(results.rows, results.context.interrupted);
  terminal.show_model_view(results.model_view);
  if (view.tokens_per_second && !std::ranges::all_of(results.model_view, [](const TokenRow& row) {
        return row.projected_tokens_per_s.has_value();
      }))
    warn("some lines have no projection: here these ops alone take longer than a token at --tokens-per-second");
  return results;
}

}  // namespace

ExitCode exit_code_for(const std::vector<Row>& rows, bool require_supported, bool backend_missing) {
  const auto is_wrong = [&](const Row& row) {
    return row.status == Status::unsupported ? require_supported && !row.outside_domain : row.status != Status::pass;
  };
  if (std::ranges::any_of(rows, is_wrong)) return kWrongResult;
  return backend_missing || std::ranges::count(rows, Status::pass, &Row::status) == 0 ? kNothingRan : kSuccess;
}

ExitCode execute(Request request) {
  const Shard shard(request.selection.shard);
  require_output_paths(request);
  std::vector<std::string> backends;
  for (const std::string& typed : request.backends) {
    const std::string name = match_name("backend", typed, backend_names());
    if (std::ranges::count(backends, name) == 0) backends.push_back(name);
  }

  DeviceChoice choice = choose_devices(backends, request.devices);
  std::ranges::move(stranded_variants(request.selection, choice.devices), std::back_inserter(choice.missing));
  const bool has_gpu = std::ranges::count(choice.devices, DeviceKind::gpu, &DeviceInfo::kind) > 0;
  std::vector<std::string> notes;
  std::vector<Job> jobs = select_jobs(request.selection, has_gpu ? "models" : "smoke", notes);
  for (const std::string& note : notes) warn(note);
  drop_warm_only_devices(request, choice);
  jobs = shard.share_of(std::move(jobs));
  require_chosen_sizes_fit(request, jobs, choice.devices);

  std::vector<Model> viewed;
  for (const Model& model : selected_models(request.selection)) {
    if (request.settings.depth != Depth::time || shard.index != 1 || !request.model_view) continue;
    has_model_view(model) ? viewed.push_back(model)
                          : warn(model.name + " has no per-token view: its calls a token are unknown");
  }

  if (request.view.tokens_per_second && selected_models(request.selection).empty())
    warn("--tokens-per-second does nothing without --model");

  drop_unopenable_devices(choice, request.settings.backends);
  for (const std::string& reason : choice.missing) warn(reason);
  request.settings.devices = choice.devices;
  request.settings.shrinks = !request.fails_fast;
  const Results results = run_all(request, jobs, viewed, choice.devices);
  if (results.context.interrupted && !(request.fails_fast && has_wrong_rows(results.rows))) return kInterrupted;
  const ExitCode code = exit_code_for(results.rows, request.require_supported, !choice.missing.empty());
  const bool nothing_was_due = choice.missing.empty() && (jobs.empty() || request.settings.depth == Depth::list);
  if (code == kNothingRan && nothing_was_due) return kSuccess;
  if (code == kNothingRan && choice.missing.empty()) warn("nothing could run");
  if (code == kWrongResult && !has_wrong_rows(results.rows)) warn("--require-supported: some rows are unsupported");
  return code;
}

}  // namespace fusebench
