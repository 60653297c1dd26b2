#include "bench/selftest/twins.hpp"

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
  add_gate_twins(*this);
  add_scan_twins(*this);
  add_mask_twins(*this);
}

void Twins::add_miswired(const std::string& fault, const std::string& op, const std::function<void(Step&)>& bend) {
  twins_.push_back({fault, op, "cpu", fused_with(op, bend), calling(op, op)});
}

void Twins::add_kernel(const std::string& fault, const std::string& op, cpu::Kernel broken, cpu::Kernel sound) {
  const auto install = [&](const std::string& name, cpu::Kernel kernel) {
    backends_.cpu_kernels[name] = [op, kernel = std::move(kernel)](Step step, std::byte* base) {
      step.kernel = op;
      kernel(step, base);
    };
    return calling(op, name);
  };
  const std::string name = op + ": " + fault;
  twins_.push_back({fault, op, "cpu", install(name, std::move(broken)),
                    install(name + ", mended", sound ? std::move(sound) : run_bundled)});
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

void run_bundled(const Step& step, std::byte* base) { cpu::bundled_kernel(step.kernel)(step, base); }

std::byte* element_of(const View& view, std::byte* base, int64_t index) {
  return base + view.row_offset(index / view.columns()) +
         index % view.columns() * view.stride.back() * size_of(view.type);
}

}  // namespace fusebench
