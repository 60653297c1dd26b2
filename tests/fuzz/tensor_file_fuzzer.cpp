// Any bytes either become a case that the reference can run, or a UsageError.
#include "cases/file_case.hpp"
#include "core/errors.hpp"
#include "reference/reference.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fusebench;
  constexpr int64_t kQuickBytes = 1 << 20;
  try {
    TensorFile file = parse_tensor_file({reinterpret_cast<const char*>(data), size});
    const Op& op = find_op(file.metadata["op"]);
    std::vector<std::string> notes;
    const Problem problem(case_from_file(std::move(file), op, "fuzz", {}, notes), 0);
    if (problem.layout().arena.size() < kQuickBytes) reference(op, problem.params(), problem.inputs());
  } catch (const UsageError&) {
    return 0;
  }
  return 0;
}
