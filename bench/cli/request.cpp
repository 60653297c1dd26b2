#include "bench/cli/request.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "adapters/emit.hpp"
#include "bench/cli/gates.hpp"
#include "bench/cli/terminal.hpp"
#include "bench/cli/version.hpp"
#include "bench/results/rivals.hpp"
#include "bench/run/sharing.hpp"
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
  if (!request.outputs.markdown.empty() && request.settings.backends.ggml.sides().empty())
    throw UsageError("--markdown needs two sides, from --ggml twice or --compare-fusion; for one run, use `report`");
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

/// Each op at the first of its cases.
void emit_kernels(const Request& request, const std::vector<Job>& jobs) {
  std::set<const Op*> seen;
  int64_t emitted = 0;
  for (const Job& job : jobs) {
    const Op& op = job.source.op();
    if (!seen.insert(&op).second) continue;
    std::string selection = "--op " + op.name();
    for (const std::string& path : request.files.chains) selection += " --chain " + shell_quoted(path);
    const bool is_written = emit(job.source, request.emit_folder, selection);
    emitted += is_written;
    warn(is_written ? fmt::format("wrote {}.cu and .comp, for {}", (fs::path(request.emit_folder) / op.name()).string(),
                                  job.source.name())
                    : fmt::format("--emit leaves out {}, which has a hand-written kernel in it", op.name()));
  }
  if (emitted == 0) throw UsageError("--emit: no selected op is one generated kernel");
}

bool has_wrong_rows(const std::vector<Row>& rows) { return exit_code_for(rows, false, false) == kWrongResult; }

/// A device that is listed but will not open, such as one that another process holds.
struct Unopened : std::runtime_error {
  Unopened(size_t device, const std::string& reason) : std::runtime_error(reason), device(device) {}
  size_t device;
};

/// A run's tasks. The first ones open each device, in each worker that needs it.
struct Agenda {
  std::vector<size_t> opened_devices;
  std::vector<Task> tasks;
  std::vector<std::string> labels;

  void add(Task task, int worker, std::string label) {
    tasks.emplace_back(std::move(task)).worker = worker;
    labels.push_back(std::move(label));
  }
};

/// Runs the tasks. Rows are saved before they are shown, so whatever was seen is
/// in the files however the run ends.
void run_tasks(const Request& request, const Agenda& agenda, Terminal& terminal, Results& results) {
  const std::vector<Task>& tasks = agenda.tasks;
  struct FirstFailure : std::exception {};
  ResultSaver saver(request.outputs);
  std::vector<std::vector<Row>> unshown;
  size_t done = 0;
  const auto show = [&] {
    for (const std::vector<Row>& rows : std::exchange(unshown, {})) terminal.show_rows(rows);
    if (done < tasks.size()) terminal.show_progress(done, tasks.size(), agenda.labels[done]);
  };
  const auto save_and_show = [&] {
    if (!unshown.empty() && saver.save_if_due(results)) show();
  };
  const auto take = [&](size_t task, Results more) {
    done = task + 1;
    if (task < agenda.opened_devices.size()) {
      if (!more.rows.empty()) throw Unopened(agenda.opened_devices[task], more.rows[0].reason.value_or(""));
      if (done == agenda.opened_devices.size()) terminal.show_devices();
      return show();
    }
    const bool stops = request.fails_fast && done < tasks.size() && has_wrong_rows(more.rows);
    unshown.push_back(more.rows);
    append(results, std::move(more));
    if (stops) throw FirstFailure();
    save_and_show();
  };
  const auto finish = [&] {
    set_rivals(results.rows), set_rivals(results.model_view);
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
  const std::vector<std::vector<int>> workers = share_among_workers(jobs, request.settings);
  Agenda agenda;
  for (size_t device = 0; device < devices.size(); ++device) {
    std::set<int> users;
    for (const std::vector<int>& of_job : workers) users.insert(of_job[device]);
    for (const int worker : users.empty() ? std::set{0} : users) {
      agenda.opened_devices.push_back(device);
      agenda.add(session.opening(devices[device]), worker, "opening " + devices[device].name);
    }
  }
  for (size_t job = 0; job < jobs.size(); ++job) {
    for (auto first = devices.begin(), end = first; first != devices.end(); first = end) {
      end = std::find_if(first + 1, devices.end(), [](const DeviceInfo& device) { return device.side.empty(); });
      agenda.add(session.task(jobs[job], {first, end}), workers[job][first - devices.begin()],
                 first->backend + " " + jobs[job].source.name());
    }
  }
  for (const Model& model : viewed) {
    for (const DeviceInfo& device : devices)
      agenda.add(model_view_task(session, model, device, view), 0, device.backend + " one token of " + model.name);
  }

  Terminal terminal(request.settings.depth, devices, jobs.size());
  run_tasks(request, agenda, terminal, results);
  terminal.show_summary(results.rows, results.context.interrupted);
  terminal.show_model_view(results.model_view);
  if (view.tokens_per_second && !std::ranges::all_of(results.model_view, [](const TokenRow& row) {
        return row.projected_tokens_per_s.has_value();
      }))
    warn("some lines have no projection: here these ops alone take longer than a token at --tokens-per-second");
  return results;
}

/// Starts again without each device that will not open, which then counts as missing.
Results run_on_what_opens(Request& request, const std::vector<Job>& jobs, const std::vector<Model>& viewed,
                          DeviceChoice& choice) {
  while (true) {
    request.settings.devices = choice.devices;
    try {
      return run_all(request, jobs, viewed, choice.devices);
    } catch (const Unopened& unopened) {
      // A GPU may admit only one process.
      if (std::exchange(request.settings.workers, 1) != 1) continue;
      const auto device = choice.devices.begin() + static_cast<int64_t>(unopened.device);
      warn(choice.missing.emplace_back(
          fmt::format("{}: {} cannot be used: {}", device->backend, device->name, unopened.what())));
      const auto is_its_own = [&](const DeviceInfo& next) { return device->side.empty() && !next.side.empty(); };
      choice.devices.erase(device, std::find_if_not(device + 1, choice.devices.end(), is_its_own));
    }
  }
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
  if (request.files.uses_ggml() && std::ranges::count(backends, "ggml") == 0) backends.emplace_back("ggml");

  DeviceChoice choice = choose_devices(backends, request.devices, request.settings.backends);
  if (!request.caps.empty() && !cap_devices(choice.devices, request.caps) && choice.missing.empty())
    throw UsageError("--cap is for the cuda and vulkan backends, and neither is in this run");
  std::ranges::move(stranded_variants(request.selection, choice.devices), std::back_inserter(choice.missing));
  const bool has_gpu = std::ranges::count(choice.devices, DeviceKind::gpu, &DeviceInfo::kind) > 0;
  std::vector<std::string> notes;
  std::vector<Job> jobs = select_jobs(request.selection, has_gpu ? "models" : "smoke", notes);
  for (const std::string& note : notes) warn(note);
  if (!request.emit_folder.empty()) emit_kernels(request, jobs);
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

  for (const std::string& reason : choice.missing) warn(reason);
  request.settings.shrinks = !request.fails_fast;
  const Results results = run_on_what_opens(request, jobs, viewed, choice);
  if (results.context.interrupted && !(request.fails_fast && has_wrong_rows(results.rows))) return kInterrupted;
  const ExitCode verdict = apply_gates(request, results);
  // The base may be wrong: that is what a pull request is for.
  const std::vector<Row> rows = rows_without_side(results, ggml::kBase);
  const ExitCode code = exit_code_for(rows, request.require_supported, !choice.missing.empty());
  if (verdict != kSuccess && code != kWrongResult) return verdict;
  const bool nothing_was_due = choice.missing.empty() && (jobs.empty() || request.settings.depth == Depth::list);
  if (code == kNothingRan && nothing_was_due) return kSuccess;
  if (code == kNothingRan && choice.missing.empty()) warn("nothing could run");
  if (code == kWrongResult && !has_wrong_rows(rows)) warn("--require-supported: some rows are unsupported");
  return code;
}

}  // namespace fusebench
