#include "bench/outside/outside.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "bench/outside/model_config.hpp"
#include "bench/outside/plugin.hpp"
#include "bench/outside/shader.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

using VariantsByOp = std::map<const Op*, std::vector<Variant>>;

/// Rows are told apart by backend and variant, so a plug-in and a shader may share a name.
void add_variant(const Op& op, Variant variant, VariantsByOp& own) {
  const auto clashes = [&](const Variant& other) {
    return lower_case(other.name) == lower_case(variant.name) &&
           (other.backend.empty() || other.backend == variant.backend);
  };
  if (std::ranges::any_of(op.variants(), clashes) || std::ranges::any_of(own[&op], clashes)) {
    throw UsageError(fmt::format("{} already has a variant '{}'; rename the {}", op.name(), variant.name,
                                 variant.backend == "cuda" ? "plug-in's variant" : "shader's file"));
  }
  own[&op].push_back(std::move(variant));
}

}  // namespace

void Outside::add_to(Selection& selection, BackendOptions& backends) const {
  if (!model_config.empty()) selection.own_models.push_back(read_model_config(model_config));

  VariantsByOp own;
  for (const std::string& path : plugins) {
    for (const PluginKernel& kernel : load_plugin(path)) {
      add_variant(kernel.op(), kernel.variant(), own);
      kernel.add_planner(backends.cuda_planners);
    }
  }
  for (const std::string& argument : shaders) {
    OutsideShader shader = load_outside_shader(argument);
    add_variant(*shader.op, std::move(shader.variant), own);
    backends.vulkan.shaders[shader.name] = std::move(shader.spirv);
    backends.vulkan.planners[shader.name] = std::move(shader.planner);
  }
  backends.ggml_numerics = selection.declared.value_or(Numerics());
  for (auto& [op, variants] : own) {
    for (Variant& variant : variants) variant.numerics = variant.numerics.with(backends.ggml_numerics);
  }
  selection.own_variants = [own](const Op& op) { return own.contains(&op) ? own.at(&op) : std::vector<Variant>(); };
}

std::string Outside::flags() const {
  std::string text = model_config.empty() ? "" : " --model-config " + shell_quoted(model_config);
  for (const std::string& path : plugins) text += " --plugin " + shell_quoted(path);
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
