// The kernels that add a gated block output to each residual stream. docs/ops.md has the maths.
#include "core/errors.hpp"
#include "core/kernel_spec.hpp"

namespace fusebench {
namespace {

KernelSpec post(std::string does, std::vector<ScalarSpec> scalars, std::string same_as = {}) {
  return {.does = std::move(does),
          .inputs = {{"x", "T,E"}, {"residual", "T,H,E"}, {"gate", "T,H"}, {"comb", "T,H,H", Types::f32, kOptional}},
          .outputs = {{"out", "T,H,E"}},
          .scalars = std::move(scalars),
          .same_as = std::move(same_as)};
}

KernelSpec post_and_norm() {
  KernelSpec spec = post("the gate, and each stream's weighted norm", {{"scale_in"}, {"scale_out"}, {"eps"}});
  spec.inputs.insert(spec.inputs.end() - 1, {"gamma", "H,E"});
  spec.outputs.push_back({"normed", "T,H,E"});
  spec.check = [](const Step& step) {
    if (step.scalars.real("eps") < 0) throw UsageError("eps must not be negative");
  };
  return spec;
}

const Registration<KernelSpec> kKernels = {
    {"hc_post_gate", post("the op", {{"scale_in"}, {"scale_out"}})},
    {"hc_post_gate_simple", post("the same, a thread an element", {{"scale_in"}, {"scale_out"}}, "hc_post_gate")},
    {"hc_post", post("the same, where gate already holds the weights", {}, "hc_post_gate")},
    {"hc_post_gate_norm", post_and_norm()},
};

}  // namespace
}  // namespace fusebench
