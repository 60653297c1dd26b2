// The kernels that the checker and the timer need for themselves.
#include "core/kernel_spec.hpp"

namespace fusebench {
namespace {

KernelSpec own(std::string does, std::vector<OperandSpec> inputs, std::vector<OperandSpec> outputs,
               std::vector<ScalarSpec> scalars = {}) {
  KernelSpec spec{std::move(does), std::move(inputs), std::move(outputs), std::move(scalars), false};
  spec.is_harness = true;
  return spec;
}

const Registration<KernelSpec> kKernels = {
    {"empty", own("nothing: the floor of any launch", {}, {})},
    {"evict", own("reads all of src, to push everything else out of the L2 cache", {{"src", "n"}}, {})},
    {"slow_invert", own("lets the next kernel start, waits, and then flips every bit of dst", {}, {{"dst", "n"}})},
    {"floor_move", own("reads all of src and writes all of dst, in its backend's way-th way", {{"src", "m"}},
                       {{"dst", "n"}}, {{"way", ScalarSpec::Kind::whole}})},
    {"floor_multiply", own("count multiply-adds, each of so many f16 products on tensor cores", {}, {{"dst", "n"}},
                           {{"count", ScalarSpec::Kind::whole}, {"products", ScalarSpec::Kind::whole}})},
};

}  // namespace

bool is_harness_kernel(std::string_view name) {
  const KernelSpec* spec = find_kernel(name);
  return spec != nullptr && spec->is_harness;
}

}  // namespace fusebench
