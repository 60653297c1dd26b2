#include "bench/check/shrink.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/stopwatch.hpp"

namespace fusebench {
namespace {

constexpr double kLongestSeconds = 10;

/// 1, 2, 3, 4, 5, 8, 9, 16, 17, …: faults tend to begin at a whole tile, or just past one.
int64_t next_guess(int64_t size) { return size < 3 || size % 2 == 0 ? size + 1 : 2 * (size - 1); }

}  // namespace

Params shrink(const Case& failing, const std::function<bool(const Case&)>& fails) {
  std::vector<std::string> names;
  for (const Parameter& parameter : failing.op().parameters()) {
    if (parameter.kind == Parameter::Kind::size && failing.params().has(parameter.name))
      names.push_back(parameter.name);
  }
  // The largest first, which makes all later trials cheap.
  std::ranges::stable_sort(names, std::greater(),
                           [&](const std::string& name) { return failing.params().integer(name); });

  Params smaller;
  const Stopwatch spent;
  const auto try_size = [&](const std::string& name, int64_t size) {
    try {
      if (spent.seconds() > kLongestSeconds || !fails(failing.with(smaller.with({{name, size}})))) return false;
    } catch (const UsageError&) {
      return false;  // the sizes do not fit together
    }
    smaller.set(name, size);
    return true;
  };
  const auto lower = [&](const std::string& name) {
    const int64_t before = failing.params().with(smaller).integer(name);
    int64_t passes = 0;
    int64_t least = before;
    for (int64_t size = 1; size < least; size = next_guess(size)) (try_size(name, size) ? least : passes) = size;
    while (least - passes > 1) {
      const int64_t middle = (passes + least) / 2;
      (try_size(name, middle) ? least : passes) = middle;
    }
    return least < before;
  };
  // One size can hold another up, as a slice does its source, so each is tried again after any other has shrunk.
  for (size_t turn = 0, settled = 0; settled < names.size(); ++turn)
    settled = lower(names[turn % names.size()]) ? 1 : settled + 1;
  return smaller;
}

}  // namespace fusebench
