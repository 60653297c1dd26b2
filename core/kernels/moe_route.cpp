// The router of a mixture of experts. docs/layer-ops.md has the maths.
#include "core/kernels/moe_route.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/kernel_spec.hpp"

namespace fusebench {
namespace {

using Kind = ScalarSpec::Kind;

void check_route(const Step& step) {
  if (step["ids"].columns() > step["logits"].columns())
    throw UsageError(fmt::format("k is {}, but there are {} experts", step["ids"].columns(), step["logits"].columns()));
  if (const int64_t normalize = step.scalars.integer("normalize"); normalize != 0 && normalize != 1)
    throw UsageError(fmt::format("normalize is {}, but must be 0 or 1", normalize));
}

const Registration<KernelSpec> kKernels = {
    {"moe_route",
     {.does = "the op",
      .inputs = {{"logits", "T,X"}, {"bias", "X", Types::f32, kOptional}},
      .outputs = {{"ids", "T,k", Types::i32, !kOptional, "X"}, {"weights", "T,k"}},
      .scalars = {{"k", Kind::whole},
                  {"gating", Kind::word, "softmax", kGatings},
                  {"normalize", Kind::whole, 1},
                  {"scale", Kind::real, 1.0}},
      .check = check_route}}};

}  // namespace
}  // namespace fusebench
