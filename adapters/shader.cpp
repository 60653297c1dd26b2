#include "adapters/shader.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <omp.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "adapters/shader_names.hpp"
#include "adapters/shader_source.hpp"
#include "cases/chain.hpp"
#include "cases/problem.hpp"
#include "cases/suites.hpp"
#include "codegen/kernel.hpp"
#include "core/errors.hpp"
#include "core/kernel_spec.hpp"
#include "core/text.hpp"
#include "vulkan/interface.hpp"

namespace fusebench {
namespace {

using Names = std::vector<std::string>;

/// A variant that runs some kernel.
struct Host {
  const Op* op;
  Variant variant;
  size_t steps;
  std::string kernel;                   // as its steps name it
  std::set<std::string> operands = {};  // that any of those steps has
};

void add_hosts(const Case& smoke, std::map<std::string, Host>& hosts) {
  const Problem problem(smoke, 0);
  for (const Variant& variant : smoke.op().variants()) {
    try {
      const Chain chain(problem, variant);
      for (const Step& step : chain.steps()) {
        if (!find_kernel(step.kernel)) continue;
        const Host host = {&smoke.op(), variant, chain.steps().size(), step.kernel};
        Host& best = hosts.emplace(step.kernel, host).first->second;
        // A user's own chain comes before any of ours.
        const auto order = [](const Host& one) { return std::pair(!is_user_op(*one.op), one.steps); };
        if (order(host) < order(best)) best = {host.op, host.variant, host.steps, step.kernel, best.operands};
        for (const auto* operands : {&step.inputs, &step.outputs}) {
          for (const Operand& operand : *operands) best.operands.insert(operand.name);
        }
      }
    } catch (const OutsideDomain&) {
      continue;  // another case suits this variant
    }
  }
}

/// Each kernel's shortest chain; the smoke suite runs every variant, so it meets them all. And each chain, as one
/// kernel.
std::map<std::string, Host> hosts_by_kernel() {
  // Building a chain may generate inputs, and a process that will fork its workers must not start threads.
  const int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  std::map<std::string, Host> hosts;
  for (const Case& smoke : suite_cases("smoke")) {
    if (smoke.op().has_hand_written_kernel() || is_user_op(smoke.op())) add_hosts(smoke, hosts);
  }
  omp_set_num_threads(threads);
  for (const Op* op : all_ops()) {
    const std::string kernel = "all of " + op->name();
    if (!op->has_hand_written_kernel())
      hosts[op->name()] = {op, single_launch("", Role::user, kernel), 1, kernel, op->tensor_names()};
  }
  return hosts;
}

/// A kernel with several shaders names each of them KERNEL_SOMETHING. Empty if no kernel's name fits.
std::string kernel_of(const std::string& shader, const std::map<std::string, Host>& hosts) {
  std::string longest;
  for (const auto& [kernel, host] : hosts) {
    if ((shader + "_").starts_with(kernel + "_") && kernel.size() > longest.size()) longest = kernel;
  }
  return longest;
}

Names shaders_of(const std::string& kernel, const std::map<std::string, Host>& hosts) {
  Names shaders;
  for (const auto& [shader, spirv] : vulkan::bundled_shaders()) {
    if (kernel_of(shader, hosts) == kernel) shaders.push_back(shader);
  }
  return shaders;
}

/// Runs on the bundled shader's grid, with its constants. An empty `replaced` stands for whichever is chosen.
vulkan::Planner drop_in_planner(const std::string& name, const std::string& kernel, const std::string& replaced) {
  return [=](Step step, const vulkan::Gpu& gpu) {
    step.kernel = kernel;
    std::vector<vulkan::Dispatch> dispatches = vulkan::bundled_planners().at(kernel)(step, gpu);
    const auto is_replaced = [&](const vulkan::Dispatch& dispatch) {
      return replaced.empty() ? kernel.ends_with("_simple") || !dispatch.shader.ends_with("_simple")
                              : dispatch.shader == replaced;
    };
    if (std::ranges::none_of(dispatches, is_replaced)) {
      throw OutsideDomain(fmt::format("at this size and layout {} runs {} instead", kernel, dispatches.at(0).shader));
    }
    for (vulkan::Dispatch& dispatch : dispatches) {
      if (is_replaced(dispatch)) dispatch.shader = name;
    }
    return dispatches;
  };
}

vulkan::Planner own_grid_planner(const std::string& name, const std::string& kernel, const ShaderSource::Grid& grid,
                                 const vulkan::ShaderInterface& interface, const Op* op) {
  return [=](Step step, const vulkan::Gpu& gpu) {
    step.kernel = kernel;
    require_optional_parameters(interface, *op, step);
    const Params values = step.scalars.with({{"subgroup_size", gpu.subgroup_size}});
    const int64_t threads = grid.threads.evaluate(values);
    if (threads > gpu.max_threads || threads % gpu.subgroup_size != 0) {
      throw Refusal(fmt::format("the shader wants {} threads; this device takes multiples of {} up to {}", threads,
                                gpu.subgroup_size, gpu.max_threads));
    }
    const int64_t groups = grid.groups.evaluate(values.with({{"threads", threads}}));
    return std::vector<vulkan::Dispatch>{{.shader = name, .step = step, .groups = groups, .threads = threads}};
  };
}

void require_known_names(const ShaderSource::Grid& grid, const Op& op) {
  Names known = {"subgroup_size"};
  for (const Parameter& parameter : op.parameters()) {
    if (parameter.is_whole()) known.push_back(parameter.name);
  }
  for (const SizeFormula* formula : {&grid.threads, &grid.groups}) {
    for (const std::string& name : formula->names()) {
      if (std::ranges::count(known, name) > 0) continue;
      throw UsageError(
          fmt::format("a pragma uses '{}'; for {} it may use {}", name, op.name(), fmt::join(known, ", ")));
    }
    known.emplace_back("threads");
  }
}

void require_its_case(const std::map<std::string, std::string>& requirements, const Params& params) {
  for (const auto& [name, wanted] : requirements) {
    if (const std::string own = params.text(name, name == "layout" ? "dense" : "unset"); own != wanted)
      throw Refusal(fmt::format("the shader requires {}={}, and here it is {}", name, wanted, own));
  }
}

/// The host's chain, with `name` for its kernel. A shader with its own grid also gets the case's numbers.
auto chain_with(const Host& host, const std::string& name, const ShaderSource& source) {
  return [host, name, gets_params = source.grid.has_value(), requirements = source.requirements,
          workspace = source.workspace](const Problem& problem, Chain& chain) {
    require_its_case(requirements, problem.params());
    host.variant.build(problem, chain);
    if (std::ranges::count(chain.steps(), host.kernel, &Step::kernel) == 0) {
      throw OutsideDomain(fmt::format("this case's chain has no {}", host.kernel));
    }
    for (Step& step : chain.steps()) {
      if (step.kernel != host.kernel) continue;
      if (step.generated && !gets_params)
        throw OutsideDomain(fmt::format("at this size and type {} is generated", host.kernel));
      step.kernel = name;
      step.generated = nullptr;
      for (const auto& [key, value] : problem.params()) {
        const bool is_number = !std::holds_alternative<std::string>(value);
        if (gets_params && is_number && !step.scalars.has(key)) step.scalars.set(key, value);
      }
      if (workspace)
        step.outputs.push_back({codegen::kWorkspace, chain.workspace(workspace->evaluate(problem.params()))});
    }
  };
}

std::string variant_name(const std::filesystem::path& path) {
  std::string name = path.stem().string();
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-' && letter != '.'; }, '_');
  return name;
}

UserShader load(const std::string& wanted, const std::filesystem::path& path) {
  if (vulkan::bundled_shaders().empty())
    throw Unavailable("--shader needs a build with Vulkan: see `fusebench devices`");
  const std::map<std::string, Host> hosts = hosts_by_kernel();
  Names targets;
  for (const auto& [kernel, host] : hosts) {
    targets.push_back(kernel);
    for (const std::string& shader : shaders_of(kernel, hosts)) {
      if (shader != kernel) targets.push_back(shader);
    }
  }
  // KERNEL:SHADER names a shader that this kernel shares with another.
  const Names parts = split(wanted, ':');
  const std::string target = match_name("kernel", parts.back(), targets);
  const std::string kernel = kernel_of(parts.size() > 1 ? match_name("kernel", parts.front(), targets) : target, hosts);
  const Host& host = hosts.at(kernel);

  ShaderSource source = load_shader(path);
  const vulkan::ShaderInterface interface(source.spirv);
  std::set<std::string> all_operands = {"memory", codegen::kWorkspace, source_name(codegen::kWorkspace)};
  for (const std::string& operand : host.operands) all_operands.insert(source_name(operand));
  for (const auto& [name, other] : hosts) {
    if (other.op->has_hand_written_kernel()) all_operands.insert(other.operands.begin(), other.operands.end());
  }
  require_no_misspelt_operand(interface, host.operands, all_operands);
  const bool is_shader = vulkan::bundled_shaders().contains(target);
  if (source.grid) {
    require_known_names(*source.grid, *host.op);
  } else if (!vulkan::bundled_planners().contains(host.kernel)) {
    throw UsageError(fmt::format(
        "{} has no bundled shader to take the grid of; state one in the pragmas `threads` and `groups`", kernel));
  } else if (const Names shaders = shaders_of(kernel, hosts); !is_shader && shaders.size() > 1) {
    throw UsageError(fmt::format("{} has several shaders; name the one to replace ({}), or state a grid in pragmas",
                                 kernel, fmt::join(shaders, ", ")));
  }

  const std::string key = fmt::format("{} (as {})", path.string(), wanted);
  return {.op = host.op,
          .variant = {variant_name(path), chain_with(host, key, source), Role::user, source.numerics.with(kUndeclared),
                      "vulkan"},
          .name = key,
          .spirv = std::move(source.spirv),
          .planner = source.grid ? own_grid_planner(key, kernel, *source.grid, interface, host.op)
                                 : drop_in_planner(key, kernel, is_shader ? target : "")};
}

}  // namespace

UserShader load_user_shader(std::string_view argument) {
  const size_t equals = argument.find('=');
  if (equals == std::string_view::npos || equals + 1 == argument.size()) {
    throw UsageError(
        fmt::format("--shader takes KERNEL=FILE, such as hc_post_gate=mine.comp, not '{}'", printable(argument)));
  }
  try {
    return load(std::string(argument.substr(0, equals)), argument.substr(equals + 1));
  } catch (const UsageError& cause) {
    throw UsageError(fmt::format("--shader {}: {}", printable(argument), cause.what()));
  }
}

}  // namespace fusebench
