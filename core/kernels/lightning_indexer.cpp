// The scores from which sparse attention picks its cells. docs/layer-ops.md has the maths.
#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/kernel_spec.hpp"

namespace fusebench {
namespace {

void check_indexer(const Step& step) {
  if (step.has("cells") || step["score"].columns() <= step["keys"].shape[1]) return;
  throw UsageError(fmt::format("without cells, {} scores need as many keys, and there are {}", step["score"].columns(),
                               step["keys"].shape[1]));
}

const Registration<KernelSpec> kKernels = {{"lightning_indexer",
                                            {.does = "the op",
                                             .inputs = {{"q", "S,T,H,D"},
                                                        {"keys", "S,L,D", Types::floats},
                                                        {"weights", "S,T,H"},
                                                        {"mask", "S,T,Q", Types::f16},
                                                        {"cells", "Q", Types::i32, kOptional, "L"}},
                                             .outputs = {{"score", "S,T,Q"}},
                                             .check = check_indexer}}};

}  // namespace
}  // namespace fusebench
