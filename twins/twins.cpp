#include "twins/twins.hpp"

#include "adapters/plugin.hpp"

namespace fusebench {
namespace {

Variant fused_with(const std::string& op, const std::function<void(Step&)>& change) {
  return {"twin", [fused = find_op(op).variants().front(), change](const Problem& problem, Chain& chain) {
            fused.build(problem, chain);
            change(chain.steps().back());
          }};
}

Variant calling(const std::string& op, const std::string& kernel) {
  return fused_with(op, [kernel](Step& step) { step.kernel = kernel; });
}

}  // namespace

Twins::Twins() {
  for (const auto& [name, add_family] : registry<TwinFamily>()) add_family(*this);
}

void Twins::add_miswired(const std::string& fault, const std::string& op, const std::function<void(Step&)>& bend) {
  twins_.push_back({fault, op, "cpu", fused_with(op, bend), calling(op, op)});
}

Twin& Twins::add_kernel(const std::string& fault, const std::string& op, cpu::Kernel broken, cpu::Kernel sound) {
  const auto install = [&](const std::string& name, cpu::Kernel kernel) {
    backends_.cpu_kernels[name] = [op, kernel = std::move(kernel)](Step step, std::byte* base) {
      step.kernel = op;
      kernel(step, base);
    };
    return calling(op, name);
  };
  const std::string name = op + ": " + fault;
  return twins_.emplace_back(Twin{fault, op, "cpu", install(name, std::move(broken)),
                                  install(name + ", fixed", sound ? std::move(sound) : run_bundled)});
}

void Twins::add_shader(const std::string& fault, const std::string& op, const std::string& shader, int64_t number) {
  const auto install = [&](int64_t chosen) {
    const std::string name = shader + std::to_string(chosen);
    backends_.vulkan.planners[name] = [=](const Step& step, const vulkan::Gpu& gpu) {
      std::vector<vulkan::Dispatch> dispatches = vulkan::bundled_planners().at(op + "_simple")(step, gpu);
      dispatches.at(0).shader = shader;
      dispatches.at(0).values.set("fault", chosen);
      return dispatches;
    };
    return calling(op, name);
  };
  twins_.push_back({fault, op, "vulkan", install(number), install(0)});
}

Variant Twins::install(fusebench_variant description, const std::string& backend) {
  auto& [name, kept] = plugins_.emplace_back("twin" + std::to_string(plugins_.size()), description);
  kept.name = name.c_str();
  const PluginKernel kernel(kept);
  if (backend == "cuda") {
    kernel.add_planner(backends_.cuda_planners);
  } else {
    backends_.cpu_kernels[kernel.kernel()] = [kernel](const Step& step, std::byte* base) {
      kernel.bind(step, base)(nullptr, false);
    };
  }
  return kernel.variant();
}

Twin& Twins::add_plugin(const std::string& fault, const std::string& backend, const fusebench_variant& broken,
                        const fusebench_variant& sound) {
  return twins_.emplace_back(Twin{fault, broken.op, backend, install(broken, backend), install(sound, backend)});
}

void Twins::add_honest(const std::string& what, const std::string& backend, const fusebench_variant& sound,
                       const Params& size) {
  twins_.push_back({what, sound.op, backend, std::nullopt, install(sound, backend), size});
}

void run_bundled(const Step& step, std::byte* base) { cpu::bundled_kernel(step.kernel)(step, base); }

std::byte* element_of(const View& view, std::byte* base, int64_t index) {
  return base + view.row_offset(index / view.columns()) +
         index % view.columns() * view.stride.back() * size_of(view.type);
}

}  // namespace fusebench
