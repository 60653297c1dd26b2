// Any `--set` flags, a line each, either give cases that can be laid out, or a UsageError.
#include <numeric>

#include "bench/cli/selection.hpp"
#include "cases/problem.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fusebench;
  const std::vector<std::string> sets = split({reinterpret_cast<const char*>(data), size}, '\n');
  static const std::vector<const Op*> ops = all_ops();
  const Op& op = *ops[std::accumulate(data, data + size, size_t{0}) % ops.size()];
  try {
    const Problem problem(Case(op, "fuzz", overrides_for(op, sets).back()), 0);
    op.work(problem.params());
  } catch (const UsageError&) {
    return 0;
  }
  return 0;
}
