// The kernels that keep a row's picks of an attention mask. docs/ops.md has the maths.
#include "core/errors.hpp"
#include "core/kernel_spec.hpp"

namespace fusebench {
namespace {

void check_mask(const Step& step) {
  if (step["out"].type != step["mask"].type) throw UsageError("out must have the mask's type");
  if (step.scalars.integer("k", 1) < 1) throw UsageError("k must be at least 1");
}

KernelSpec mask(std::string does, bool selects, std::string same_as = {}) {
  KernelSpec spec{.does = std::move(does),
                  .inputs = {{"mask", "m3,m2,m1,L", Types::floats},
                             {"score", "S,H,T,Q", Types::f32, !selects},
                             {"blocks", "Q,b", Types::i32, kOptional},
                             {"extra", "S,H,T,e", Types::i32, kOptional}},
                  .outputs = {{"out", "S,H,T,L", Types::floats}},
                  .check = check_mask,
                  .same_as = std::move(same_as)};
  if (selects) {
    spec.scalars = {{"k", ScalarSpec::Kind::whole}};
  } else {
    spec.inputs.insert(spec.inputs.begin() + 1, {"picks", "S,H,T,k", Types::i32});
  }
  return spec;
}

const Registration<KernelSpec> kKernels = {
    {"top_k_mask", mask("the op", false)},
    {"top_k_mask_simple", mask("the same, as upstream's kernel goes about it", false, "top_k_mask")},
    {"top_k_select_mask", mask("the op", true)},
};

}  // namespace
}  // namespace fusebench
