#include "bench/cli/user_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "adapters/model_config/model_config.hpp"
#include "adapters/plugin.hpp"
#include "adapters/python/interpreter.hpp"
#include "adapters/python/kernel.hpp"
#include "adapters/shader.hpp"
#include "cases/chain_file/chain_op.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/output.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr int64_t kMostChainBytes = 4 * kMiB;

using VariantsByOp = std::map<const Op*, std::vector<Variant>>;

/// Rows are told apart by backend and variant, so a plug-in and a shader may share a name.
void add_variant(const Op& op, Variant variant, const char* named_by, VariantsByOp& own) {
  const auto clashes = [&](const Variant& other) {
    return lower_case(other.name) == lower_case(variant.name) &&
           (other.backend.empty() || other.backend == variant.backend);
  };
  if (std::ranges::any_of(op.variants(), clashes) || std::ranges::any_of(own[&op], clashes)) {
    throw UsageError(fmt::format("{} already has a variant '{}'; rename the {}", op.name(), variant.name, named_by));
  }
  own[&op].push_back(std::move(variant));
}

/// A folder stands for the .toml files in it, but not for those that an editor or macOS hides there.
std::vector<std::string> toml_files(const std::vector<std::string>& typed) {
  namespace fs = std::filesystem;
  std::vector<std::string> files;
  std::set<fs::path> seen;
  for (const std::string& path : input_paths(typed)) {
    std::error_code error;
    std::set<fs::path> found;
    if (!fs::is_directory(path, error)) found = {path};
    for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
      if (lower_case(entry.path().extension().string()) == ".toml" &&
          !entry.path().filename().string().starts_with('.') && !entry.is_directory(error))
        found.insert(entry.path());
    }
    if (found.empty()) throw UsageError(fmt::format("--chain: the folder '{}' has no .toml file", path));
    for (const fs::path& file : found) {
      if (const fs::path real = fs::canonical(file, error); seen.insert(error ? file : real).second)
        files.push_back(file);
    }
  }
  return files;
}

void read_chain_file(const std::string& path, Selection& selection) {
  const FileBytes bytes(path, kMostChainBytes);
  try {
    const TomlFile file(path, bytes.view());
    if (file.root().find("model")) return selection.own_models.push_back(read_model(file));
    const OpPointer op = read_chain_op(file);
    add_user_op(op);
    selection.own_ops.push_back(op->name());
  } catch (const UsageError& cause) {
    throw UsageError(fmt::format("{}: {}", path, cause.what()));
  }
}

/// A file may hold functions for both backends, and `--backend` then chooses among them.
void keep_chosen(std::vector<python::Kernel>& kernels, const std::vector<std::string>& backends) {
  const auto is_chosen = [&](const python::Kernel& kernel) {
    return std::ranges::count(backends, kernel.variant.backend, lower_case) > 0;
  };
  if (std::ranges::any_of(kernels, is_chosen)) std::erase_if(kernels, std::not_fn(is_chosen));
}

}  // namespace

void UserFiles::add_to(Selection& selection, RunSettings& settings, std::vector<std::string>& backend_names) const {
  BackendOptions& backends = settings.backends;
  if (!python_files.empty()) python::move_into_python();  // first, since a pipe can be read only once
  for (const std::string& path : toml_files(chains)) read_chain_file(path, selection);
  if (!model_config.empty()) {
    const ConfigModel read = read_model_config(model_config);
    selection.own_models.push_back(read.model);
    for (const std::string& loss : read.left_out) warn(fmt::format("{}: left out {}", model_config, loss));
  }

  VariantsByOp own;
  for (const std::string& path : plugins) {
    for (const PluginKernel& kernel : load_plugin(path)) {
      add_variant(kernel.op(), kernel.variant(), "plug-in's variant", own);
      kernel.add_planner(backends.cuda_planners);
    }
  }
  for (const std::string& argument : shaders) {
    UserShader shader = load_user_shader(argument);
    add_variant(*shader.op, std::move(shader.variant), "shader's file", own);
    backends.vulkan.shaders[shader.name] = std::move(shader.spirv);
    backends.vulkan.planners[shader.name] = std::move(shader.planner);
  }
  if (!python_files.empty()) {
    std::vector<python::Kernel> kernels = python::load_kernels(input_paths(python_files), settings.timeout_seconds);
    keep_chosen(kernels, backend_names);
    for (const python::Kernel& kernel : kernels)
      add_variant(*kernel.op, kernel.variant, "function", own), kernel.add_to(backends);
    // The default is a GPU's backends, which would leave a function for the CPU out.
    std::set<std::string> needed;
    for (const auto& [op, variants] : own) {
      for (const Variant& variant : variants) needed.insert(variant.backend);
    }
    if (backend_names.empty()) backend_names.assign(needed.begin(), needed.end());
  }
  if (ggml_builds.size() > 2) throw UsageError("--ggml takes at most two builds: the base, and then the pull request");
  if (!ggml_builds.empty()) backends.ggml.build.emplace(ggml_builds.back());
  if (ggml_builds.size() == 2) backends.ggml.base.emplace(ggml_builds.front());
  backends.ggml.with_fusion_off = compares_fusion;
  backends.ggml.declared = selection.declared.value_or(Numerics());
  for (auto& [op, variants] : own) {
    for (Variant& variant : variants) variant.numerics = variant.numerics.with(backends.ggml.declared);
  }
  selection.own_variants = [own](const Op& op) { return own.contains(&op) ? own.at(&op) : std::vector<Variant>(); };
}

std::string UserFiles::flags() const {
  std::string text = model_config.empty() ? "" : " --model-config " + shell_quoted(model_config);
  for (const std::string& path : chains) text += " --chain " + shell_quoted(path);
  for (const std::string& path : plugins) text += " --plugin " + shell_quoted(path);
  for (const std::string& path : python_files) text += " --python " + shell_quoted(path);
  for (const std::string& argument : shaders) text += " --shader " + shell_quoted(argument);
  return text;
}

std::vector<std::string> stranded_variants(const Selection& selection, const std::vector<DeviceInfo>& devices) {
  std::vector<std::string> messages;
  if (!selection.own_variants) return messages;
  for (const Op* op : all_ops()) {
    for (const Variant& variant : selection.own_variants(*op)) {
      if (std::ranges::count(devices, variant.backend, &DeviceInfo::backend) > 0) continue;
      messages.push_back(
          fmt::format("the variant '{}' needs --backend {}, and a device for it: see `fusebench devices`", variant.name,
                      variant.backend));
    }
  }
  return messages;
}

}  // namespace fusebench
