#include "bench/cli/selection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <set>

#include "bench/cli/case_filter.hpp"
#include "cases/file_case.hpp"
#include "cases/near_misses.hpp"
#include "cases/suites.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr size_t kMaxCases = 100000;

using Names = std::vector<std::string>;
using Filter = std::function<bool(const std::string&)>;

Names matched(std::string_view what, const Names& typed, const Names& known) {
  Names names;
  for (const std::string& name : typed) names.push_back(match_name(what, name, known));
  return names;
}

bool admits(const Names& names, const std::string& name) {
  return names.empty() || std::ranges::count(names, name) > 0;
}

template <class Items, class NameOf>
Names names_of(const Items& items, const NameOf& name_of_item) {
  Names names;
  for (const auto& item : items) {
    const std::string name = std::invoke(name_of_item, item);
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

/// The parameter's name as the ops spell it, and the values' text.
std::pair<std::string, std::string> split_setting(const std::string& setting) {
  const size_t equals = setting.find('=');
  if (equals == std::string::npos)
    throw UsageError(fmt::format("--set '{}' has no value; write --set n_tokens=1,8,512", setting));
  std::vector<Parameter> all;
  for (const Op* op : all_ops()) std::ranges::copy(op->all_parameters(), std::back_inserter(all));
  // A chain may have both `k` and `K`.
  if (const std::string name(trimmed(setting.substr(0, equals))); std::ranges::count(all, name, &Parameter::name) > 0)
    return {name, setting.substr(equals + 1)};
  return {match_name("parameter", setting.substr(0, equals), names_of(all, &Parameter::name)),
          setting.substr(equals + 1)};
}

std::vector<Variant> variants_of(const Op& op, const Selection& selection) {
  std::vector<Variant> variants = op.variants();
  if (selection.own_variants) std::ranges::copy(selection.own_variants(op), std::back_inserter(variants));
  return variants;
}

void add_file_jobs(const std::string& path, const std::string& model, const Names& ops, const Selection& selection,
                   std::vector<Job>& jobs, Names& notes) {
  const FileBytes bytes(path, std::numeric_limits<int64_t>::max());
  try {
    const TensorFile file = parse_tensor_file(bytes.view(), is_op_tensor);
    const Names& named = ops.empty() ? selection.own_ops : ops;
    if (!file.metadata.contains("op") && named.size() != 1)
      throw UsageError("its metadata names no op; give one with --op");
    const Op& op = find_op(file.metadata.contains("op") ? file.metadata.at("op") : named[0]);
    if (!admits(ops, op.name()))
      return notes.push_back(
          fmt::format("{}: warning: skipped, since its op is {}, which --op leaves out", path, op.name()));
    for (const Params& overrides : overrides_for(op, selection.sets)) {
      Names own;
      jobs.push_back({case_from_file(file, op, model, overrides, own, selection.declared),
                      {},
                      fmt::format("--inputs {} --op {}", shell_quoted(path), op.name()),
                      overrides});
      for (const std::string& note : own) notes.push_back(fmt::format("{}: {}", path, note));
    }
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", path, error.what()));
  }
}

/// A file's stem stands where a model's name would, numbered if two files share it.
std::vector<Job> file_jobs(const Selection& selection, const Names& ops, Names& notes) {
  std::vector<Job> jobs;
  std::map<std::string, int> uses;
  for (const std::string& path : input_paths(selection.inputs)) {
    const std::string stem = valid_utf8(printable(std::filesystem::path(path).stem().string()));
    add_file_jobs(path, ++uses[stem] == 1 ? stem : fmt::format("{}#{}", stem, uses[stem]), ops, selection, jobs, notes);
  }
  return jobs;
}

/// Empty for a case that cannot take these values, if the filter leaves it out anyway or nobody asked for its op.
std::optional<Case> overridden(const Case& base, const Params& overrides, const Filter& filter, bool was_named) {
  try {
    return base.with(overrides);
  } catch (const UsageError&) {
    if (filter(base.name_with(overrides)) && (was_named || !base.op().may_sit_out())) throw;
    return std::nullopt;
  }
}

bool has_bundled_model(const Case& one) { return std::ranges::count(known_models(), one.model(), &Model::name) > 0; }

/// `models` are the selected ones, if any are.
bool is_selected(const Case& one, const std::string& suite, const Selection& selection, const Names& models) {
  if (!is_user_op(one.op())) return admits(models, one.model());
  // A chain on its own is at its file's sizes, whichever model has one of its name.
  if (models.empty()) return !has_bundled_model(one) || one.op().own_cases("models").contains(one.model());
  // The chains that come with a model of the user's have cases of their own too.
  return admits(models, one.model()) || (suite != "models" && selection.models.empty());
}

/// The flags that find the case again.
std::string origin_of(const Case& one, const std::string& suite, const Selection& selection) {
  const bool names_model =
      has_bundled_model(one) && selection.own_models.empty() && (!is_user_op(one.op()) || !selection.models.empty());
  return fmt::format("--suite {} --op {}{}", suite, one.op().name(), names_model ? " --model " + one.model() : "");
}

std::vector<Job> suite_jobs(const Selection& selection, const Names& suites, const Names& ops, const Filter& filter) {
  const std::vector<Model> models = selected_models(selection);
  const Names model_names = names_of(models, &Model::name);
  std::vector<Job> jobs;
  for (const std::string& suite : suites) {
    for (const Case& base : suite_cases(suite, models.empty() ? known_models() : models, ops)) {
      if (!is_selected(base, suite, selection, model_names)) continue;
      const std::string origin = origin_of(base, suite, selection);
      for (const Params& overrides : overrides_for(base.op(), selection.sets)) {
        if (std::optional<Case> changed = overridden(base, overrides, filter, !ops.empty()))
          jobs.push_back({std::move(*changed), {}, origin, overrides});
      }
      if (jobs.size() > kMaxCases)
        throw UsageError(fmt::format("--set makes more than {} cases; give fewer values", kMaxCases));
    }
  }
  return jobs;
}

void require_settings_used(const Selection& selection, const std::vector<Job>& jobs) {
  for (const std::string& setting : selection.sets) {
    const std::string name = split_setting(setting).first;
    if (std::ranges::any_of(jobs, [&](const Job& job) { return job.source.params().has(name); })) continue;
    throw UsageError(fmt::format("--set {}: no selected case has that parameter; `fusebench list` shows theirs", name));
  }
}

}  // namespace

Names input_paths(const Names& typed) {
  Names paths;
  for (const std::string& entry : typed) {
    std::error_code ignored;
    std::ranges::copy(std::filesystem::exists(entry, ignored) ? Names{entry} : split(entry, ','),
                      std::back_inserter(paths));
  }
  return names_of(paths, std::identity());
}

std::vector<Model> selected_models(const Selection& selection) {
  std::vector<Model> models = selection.own_models;
  const Names own = names_of(models, &Model::name);
  Names choices = names_of(known_models(), &Model::name);
  choices.insert(choices.end(), own.begin(), own.end());
  const Names names = matched("model", selection.models, choices);
  for (const Model& model : known_models()) {
    if (std::ranges::count(names, model.name) > std::ranges::count(own, model.name)) models.push_back(model);
  }
  return models;
}

std::vector<Params> overrides_for(const Op& op, const Names& sets) {
  const std::vector<Parameter> parameters = op.all_parameters();
  std::vector<Params> combinations(1);
  for (const std::string& setting : sets) {
    const auto [name, text] = split_setting(setting);
    const auto parameter = std::ranges::find(parameters, name, &Parameter::name);
    if (parameter == parameters.end()) continue;
    if (combinations[0].has(name))
      throw UsageError(fmt::format("--set names {} twice; list its values once, with commas", name));
    const std::vector<Value> values = parameter->parse_list(text);
    if (combinations.size() * values.size() > kMaxCases)
      throw UsageError(fmt::format("--set makes more than {} cases; give fewer values", kMaxCases));
    std::vector<Params> product;
    for (const Params& partial : combinations) {
      for (const Value& value : values) product.push_back(partial.with({{name, value}}));
    }
    combinations = std::move(product);
  }
  return combinations;
}

std::vector<Job> select_jobs(const Selection& selection, const std::string& default_suite, Names& notes) {
  std::vector<Variant> all_variants;
  for (const Op* op : all_ops()) {
    std::ranges::copy(variants_of(*op, selection), std::back_inserter(all_variants));
    std::ranges::copy(near_miss_variants(*op), std::back_inserter(all_variants));
  }
  const Names variants = matched("variant", selection.variants, names_of(all_variants, &Variant::name));
  const Names ops = matched("op", selection.ops, names_of(all_ops(), &Op::name));
  const Filter filter = make_case_filter(selection.filter);
  Names suites = matched("suite", selection.suites, suite_names());
  if (suites.empty() && !selected_models(selection).empty()) suites = {"models"};
  if (suites.empty() && selection.inputs.empty()) suites = {default_suite};

  std::vector<Job> candidates = file_jobs(selection, ops, notes);
  std::ranges::move(suite_jobs(selection, suites,
                               ops.empty() && selected_models(selection).empty() ? selection.own_ops : ops, filter),
                    std::back_inserter(candidates));

  std::vector<Job> jobs;
  std::set<std::string> seen;
  for (Job& job : candidates) {
    const std::string name = job.source.name();
    const Op& op = job.source.op();
    job.variants = job.source.is_near_miss ? near_miss_variants(op) : variants_of(op, selection);
    std::erase_if(job.variants, [&](const Variant& variant) { return !admits(variants, variant.name); });
    if (!job.variants.empty() && filter(name) && seen.insert(name).second) jobs.push_back(std::move(job));
  }
  if (jobs.empty())
    throw UsageError(
        "the selection is empty: no case matches all the flags; `fusebench list --suite full` shows them all");
  require_settings_used(selection, jobs);
  return jobs;
}

Shard::Shard(const std::string& text) {
  if (text.empty()) return;
  const Names parts = split(text, '/');
  if (parts.size() == 2) {
    index = std::get<int64_t>(Parameter{"a shard's number"}.parse(parts[0]));
    count = std::get<int64_t>(Parameter{"the number of shards"}.parse(parts[1]));
  }
  if (parts.size() != 2 || index > count)
    throw UsageError(fmt::format("--shard '{}' must be I/N with I from 1 to N, as in 2/4", text));
}

std::vector<Job> Shard::share_of(std::vector<Job> jobs) const {
  std::vector<Job> share;
  for (int64_t position = index - 1; position < std::ssize(jobs); position += count)
    share.push_back(std::move(jobs[position]));
  return share;
}

}  // namespace fusebench
